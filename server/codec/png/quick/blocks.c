#include "codec/png/quick/blocks.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    END_OF_BLOCK = 256,
    VALUES = LITERALS + MAX_MATCH - MIN_MATCH + 1,
    VALUE_SYMBOLS = 286, /* the literals, the end of the block, and the lengths */
    OFFSET_SYMBOLS = 30,
    MAX_CODE_BITS = 15,
    BLOCK_LITERALS = 32768,
};

struct bits {
    uint32_t value, count;
};

/* A number is written as its symbol's code, and then as many of its low bits as the symbol says. */
struct symbol {
    unsigned index, extra_bits;
};

/* Each doubling of the number has 2^precision symbols. */
static inline struct symbol logarithmic_symbol(unsigned number, unsigned precision)
{
    const unsigned extra_bits = 31 - __builtin_clz(number >> precision | 1);
    return (struct symbol){(extra_bits << precision) + (number >> extra_bits), extra_bits};
}

/* A literal's offset gives OFFSET_SYMBOLS. */
static inline struct symbol offset_symbol(unsigned offset)
{
    return logarithmic_symbol(offset, 1);
}

static struct symbol value_symbol(unsigned value)
{
    if (value < LITERALS)
        return (struct symbol){value, 0};
    if (value == VALUES - 1)
        return (struct symbol){VALUE_SYMBOLS - 1, 0};
    const struct symbol length = logarithmic_symbol(value - LITERALS, 2);
    return (struct symbol){END_OF_BLOCK + 1 + length.index, length.extra_bits};
}

static inline struct bits with_extra_bits(struct bits code, struct symbol symbol, unsigned number)
{
    return (struct bits){code.value | (number & ((1U << symbol.extra_bits) - 1)) << code.count,
                         code.count + symbol.extra_bits};
}

bool bit_writer_init(struct bit_writer *writer, uint8_t *to, size_t capacity)
{
    if (capacity <= sizeof writer->pending)
        return false;
    *writer = (struct bit_writer){.next = to, .limit = to + capacity - sizeof writer->pending};
    return true;
}

size_t bit_writer_size(const struct bit_writer *writer, const uint8_t *start)
{
    return writer->next < writer->limit ? writer->next - start : 0;
}

/* Takes up to 56 bits. */
static inline void put_bits(struct bit_writer *w, uint64_t value, unsigned count)
{
    w->pending |= value << w->count;
    w->count += count;
    const uint64_t bytes = htole64(w->pending);
    memcpy(w->next, &bytes, sizeof bytes);
    w->next += MIN(w->count / 8, w->limit - w->next);
    w->pending >>= w->count & ~7U;
    w->count %= 8;
}

/* Deflate packs a Huffman code from its top bit on, but everything else from the bottom bit. */
static uint32_t reversed(uint32_t code, unsigned count)
{
    uint32_t result = 0;
    for (; count; count--, code >>= 1)
        result = result << 1 | (code & 1);
    return result;
}

struct node {
    uint32_t weight;
    uint16_t symbol, parent, depth;
};

static int by_weight(const void *a, const void *b)
{
    const struct node *x = a, *y = b;
    return x->weight != y->weight ? (int)x->weight - (int)y->weight : x->symbol - y->symbol;
}

/*
 * Builds Huffman's tree on sorted leaves, and returns its height. The inner nodes are appended.
 * They are made in order of weight, so the lightest node is at the head of one of the two lists.
 */
static int build_tree(struct node *nodes, int leaves)
{
    const int root = 2 * leaves - 2;
    for (int made = leaves, leaf = 0, inner = leaves; made <= root; made++) {
        nodes[made] = (struct node){0};
        for (int i = 0; i < 2; i++) {
            const bool takes_leaf =
                inner == made || (leaf < leaves && nodes[leaf].weight <= nodes[inner].weight);
            struct node *child = &nodes[takes_leaf ? leaf++ : inner++];
            child->parent = made;
            nodes[made].weight += child->weight;
        }
    }
    for (int i = root - 1; i >= 0; i--)
        nodes[i].depth = nodes[nodes[i].parent].depth + 1;
    return nodes[0].depth;
}

/* Even unused symbols get a code, so that the set is always complete, as zlib demands. */
static void make_codes(const uint32_t *uses, int symbols, struct bits *codes)
{
    struct node nodes[2 * VALUE_SYMBOLS];
    for (int i = 0; i < symbols; i++)
        nodes[i] = (struct node){.weight = uses[i] + 1, .symbol = i};
    qsort(nodes, symbols, sizeof *nodes, by_weight);
    while (build_tree(nodes, symbols) > MAX_CODE_BITS)
        for (int i = 0; i < symbols; i++)
            nodes[i].weight = DIV_UP(nodes[i].weight, 2); /* which evens out the rare ones */

    /* The codes follow from their lengths: they count up, by length and then by symbol. */
    uint32_t of_length[MAX_CODE_BITS + 1] = {0}, next[MAX_CODE_BITS + 1] = {0};
    for (int i = 0; i < symbols; i++) {
        codes[nodes[i].symbol].count = nodes[i].depth;
        of_length[nodes[i].depth]++;
    }
    for (int length = 1; length <= MAX_CODE_BITS; length++)
        next[length] = 2 * (next[length - 1] + of_length[length - 1]);
    for (int i = 0; i < symbols; i++)
        codes[i].value = reversed(next[codes[i].count]++, codes[i].count);
}

struct codes {
    struct bits values[VALUE_SYMBOLS], offsets[OFFSET_SYMBOLS + 1];
};

static void choose_codes(const struct token *tokens, size_t count, struct codes *codes)
{
    uint32_t by_value[VALUES] = {0}, values[VALUE_SYMBOLS] = {0}, offsets[OFFSET_SYMBOLS + 1] = {0};
    for (const struct token *t = tokens; t < tokens + count; t++) {
        by_value[t->value]++;
        offsets[offset_symbol(t->offset).index]++;
    }
    for (unsigned value = 0; value < VALUES; value++)
        values[value_symbol(value).index] += by_value[value];
    make_codes(values, VALUE_SYMBOLS, codes->values);
    make_codes(offsets, OFFSET_SYMBOLS, codes->offsets);
    codes->offsets[OFFSET_SYMBOLS] = (struct bits){0};
}

/*
 * The header lists the codes' lengths in a Huffman code of its own. Ours simply has 4 bits for each
 * length from 0 to 15, and none for the three symbols that repeat a length.
 */
static void put_header(struct bit_writer *w, const struct codes *codes, bool is_last)
{
    enum { DYNAMIC_CODES = 2, REPEATS = 3, LENGTH_SYMBOLS = 19, LENGTH_BITS = 4 };
    put_bits(w, is_last, 1);
    put_bits(w, DYNAMIC_CODES, 2);
    put_bits(w, VALUE_SYMBOLS - 257, 5);
    put_bits(w, OFFSET_SYMBOLS - 1, 5);
    put_bits(w, LENGTH_SYMBOLS - 4, 4);
    for (int i = 0; i < LENGTH_SYMBOLS; i++)
        put_bits(w, i < REPEATS ? 0 : LENGTH_BITS, 3);
    for (int i = 0; i < VALUE_SYMBOLS; i++)
        put_bits(w, reversed(codes->values[i].count, LENGTH_BITS), LENGTH_BITS);
    for (int i = 0; i < OFFSET_SYMBOLS; i++)
        put_bits(w, reversed(codes->offsets[i].count, LENGTH_BITS), LENGTH_BITS);
}

static inline void put_end(struct bit_writer *w, const struct codes *codes, bool is_last)
{
    put_bits(w, codes->values[END_OF_BLOCK].value, codes->values[END_OF_BLOCK].count);
    if (is_last)
        put_bits(w, 0, -w->count % 8);
}

void deflate_write_block(struct bit_writer *writer, const struct token *tokens, size_t count,
                         bool is_last)
{
    struct codes codes;
    struct bits by_value[VALUES];
    choose_codes(tokens, count, &codes);
    for (unsigned value = 0; value < VALUES; value++) {
        const struct symbol symbol = value_symbol(value);
        by_value[value] = with_extra_bits(codes.values[symbol.index], symbol, value);
    }

    struct bit_writer w = *writer; /* a copy can stay in registers */
    put_header(&w, &codes, is_last);
    for (const struct token *t = tokens; t < tokens + count; t++) {
        const struct symbol symbol = offset_symbol(t->offset);
        const struct bits value = by_value[t->value];
        const struct bits offset = with_extra_bits(codes.offsets[symbol.index], symbol, t->offset);
        put_bits(&w, value.value | (uint64_t)offset.value << value.count,
                 value.count + (t->value < LITERALS ? 0 : offset.count));
    }
    put_end(&w, &codes, is_last);
    *writer = w;
}

static void choose_literal_codes(struct bytes in, struct codes *codes)
{
    /* Neighbours are often equal, and with one table each count would wait for the one before. */
    enum { TABLES = 4 };
    uint32_t uses[TABLES][VALUE_SYMBOLS] = {0};
    size_t at = 0;
    for (; at + TABLES <= in.size; at += TABLES)
        for (int i = 0; i < TABLES; i++)
            uses[i][in.data[at + i]]++;
    for (; at < in.size; at++)
        uses[0][in.data[at]]++;
    for (int i = 1; i < TABLES; i++)
        for (int byte = 0; byte < LITERALS; byte++)
            uses[0][byte] += uses[i][byte];
    make_codes(uses[0], VALUE_SYMBOLS, codes->values);
    make_codes((uint32_t[OFFSET_SYMBOLS]){0}, OFFSET_SYMBOLS, codes->offsets);
}

static void write_literal_block(struct bit_writer *writer, struct bytes in, bool is_last)
{
    struct codes codes;
    choose_literal_codes(in, &codes);

    struct bit_writer w = *writer;
    put_header(&w, &codes, is_last);
    const uint8_t *p = in.data, *const end = p + in.size;
    for (; end - p >= 3; p += 3) { /* three of the longest codes fit in one call */
        const struct bits a = codes.values[p[0]], b = codes.values[p[1]], c = codes.values[p[2]];
        put_bits(&w, a.value | (b.value | (uint64_t)c.value << b.count) << a.count,
                 a.count + b.count + c.count);
    }
    for (; p < end; p++)
        put_bits(&w, codes.values[*p].value, codes.values[*p].count);
    put_end(&w, &codes, is_last);
    *writer = w;
}

size_t deflate_literals(struct bytes in, uint8_t *to, size_t capacity)
{
    struct bit_writer writer;
    if (!bit_writer_init(&writer, to, capacity))
        return 0;
    do {
        const struct bytes block = {in.data, MIN(in.size, BLOCK_LITERALS)};
        in = bytes_after(in, block.size);
        write_literal_block(&writer, block, !in.size);
    } while (in.size);
    return bit_writer_size(&writer, to);
}
