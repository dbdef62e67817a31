// Reads a raw or npy result, and turns its samples back into pixels.
import {numbersOf, valueOrDefault, wantsYuv} from "parameters.js";

const ARRAY_TYPES = {u8: Uint8Array, f16: Uint16Array, f32: Float32Array, u16: Uint16Array};
const CHANNEL_NAMES = {1: ["grey"], 3: ["R", "G", "B"], 4: ["R", "G", "B", "A"]};
const CANVAS_CHANNELS = {grey: [0, 1, 2], R: [0], G: [1], B: [2], A: [3]};

/** @param {number} bits */
function halfToFloat(bits) {
  const sign = bits >> 15 ? -1 : 1, exponent = (bits >> 10) & 31, fraction = (bits & 1023) / 1024;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

/**
 * NV12 or I420 frames as interleaved RGB bytes.
 * @type {(bytes: Uint8Array, output: import("api.js").Picture, values: import("parameters.js").Values) => Uint8ClampedArray}
 */
function yuvToRgb(bytes, {width, height, shape}, values) {
  const stride = shape[shape.length - 1], frameSize = stride * height * 1.5;
  const [kr, kb] = valueOrDefault(values, "yuv_matrix") === "bt709" ? [0.2126, 0.0722] : [0.299, 0.114];
  const [black, lumaScale, chromaScale] =
    valueOrDefault(values, "yuv_range") === "full" ? [0, 1, 1] : [16, 255 / 219, 255 / 224];
  const isPlanar = values.color === "i420", toV = isPlanar ? stride * height / 4 : 1;
  const rgb = new Uint8ClampedArray(bytes.length / frameSize * width * height * 3);
  for (let frame = 0, to = 0; frame < bytes.length; frame += frameSize) {
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++, to += 3) {
        const u = frame + stride * height + ((y >> 1) * stride + (x & ~1)) / (isPlanar ? 2 : 1);
        const luma = (bytes[frame + y * stride + x] - black) * lumaScale;
        const red = luma + (bytes[u + toV] - 128) * chromaScale * 2 * (1 - kr);
        const blue = luma + (bytes[u] - 128) * chromaScale * 2 * (1 - kb);
        rgb[to] = red;
        rgb[to + 1] = (luma - kr * red - kb * blue) / (1 - kr - kb);
        rgb[to + 2] = blue;
      }
    }
  }
  return rgb;
}

export class Tensor {
  /**
   * @param {ArrayBuffer} file
   * @param {import("api.js").Picture} output
   * @param {import("parameters.js").Values} values those that made it
   */
  constructor(file, output, values) {
    const {width, height, channels, shape, dtype} = output;
    this.width = width;
    this.height = height;
    this.isStack = shape.length === (wantsYuv(values) ? 3 : 4);
    this.count = this.isStack ? shape[0] : 1;
    /** @type {string[]} */
    this.channels = valueOrDefault(values, "color") === "bgr" ? ["B", "G", "R"] : CHANNEL_NAMES[channels];

    // The samples end the file, so an npy's header needs no parsing.
    const type = ARRAY_TYPES[dtype], length = this.count * width * height * channels;
    this.samples = wantsYuv(values) ? yuvToRgb(new Uint8Array(file), output, values)
      : new type(file, file.byteLength - length * type.BYTES_PER_ELEMENT, length);
    this.halves = dtype === "f16" && Float32Array.from({length: 1 << 16}, (_, bits) => halfToFloat(bits));

    const isPlanar = valueOrDefault(values, "layout") === "chw";
    this.pixelStep = isPlanar ? 1 : channels;
    this.channelStep = isPlanar ? width * height : 1;

    // A float is (level / 255 - mean) / std. A u8 is the level itself. A u16's highest is shown white.
    const white = dtype === "u16" ? Math.max(this.ranges()[0].high, 1) : 255, isInteger = dtype[0] === "u";
    this.mean = isInteger ? [0] : numbersOf(valueOrDefault(values, "mean"));
    this.std = isInteger ? [1 / white] : numbersOf(valueOrDefault(values, "std"));
  }

  /** @type {(picture: number, channel: number, pixel: number) => number} */
  at(picture, channel, pixel) {
    const first = picture * this.width * this.height * this.channels.length;
    const sample = this.samples[first + channel * this.channelStep + pixel * this.pixelStep];
    return this.halves ? this.halves[sample] : sample;
  }

  /** Each channel's least and greatest sample, over all the pictures. */
  ranges() {
    return this.channels.map((name, channel) => {
      let low = Infinity, high = -Infinity;
      for (let picture = 0; picture < this.count; picture++) {
        for (let pixel = 0; pixel < this.width * this.height; pixel++) {
          const sample = this.at(picture, channel, pixel);
          if (sample < low) low = sample;
          if (sample > high) high = sample;
        }
      }
      return {name, low, high};
    });
  }

  /**
   * One picture as RGBA. If a side is over `maxSide`, rows and columns are skipped evenly.
   * @type {(picture: number, maxSide: number) => ImageData}
   */
  pixels(picture, maxSide) {
    const step = Math.ceil(Math.max(this.width, this.height) / maxSide);
    const image = new ImageData(Math.ceil(this.width / step), Math.ceil(this.height / step));
    const {data, width, height} = image;
    data.fill(255);
    this.channels.forEach((name, channel) => {
      const mean = this.mean[channel] ?? this.mean[0], std = this.std[channel] ?? this.std[0];
      for (const target of CANVAS_CHANNELS[name]) {
        for (let y = 0, to = target; y < height; y++) {
          for (let x = 0; x < width; x++, to += 4) {
            data[to] = 255 * (this.at(picture, channel, (y * this.width + x) * step) * std + mean);
          }
        }
      }
    });
    return image;
  }
}
