/*
 * Plans a deflate block (RFC 1951) from the counts of its symbols: its Huffman codes, its header
 * and its size. Each block is the body of one IDAT chunk, so that it can be written by itself:
 *
 *     zlib's header, if it is the first block
 *     the block's header, its units, and its end symbol
 *     zero bits up to a whole byte. Unless it is the last, 3 of them begin an empty stored block
 *     four bytes: that block's length, or after the last block the Adler-32
 */
#ifndef PINPIX_CODEC_PNG_METHOD_CODES_H
#define PINPIX_CODEC_PNG_METHOD_CODES_H

#include "codec/png/method/units.h"

#define PNG_EMPTY_STORED_BLOCK 0x0000ffffU /* its length, and the length's complement */

enum {
    PNG_MAX_CODE_BITS = 14, /* deflate allows 15, but four of these fit in one store */
    PNG_GROUP = 32,         /* symbols that one member of a team numbers */

    /* A header gives the codes' lengths in a Huffman code of its own, the *precode*. */
    PNG_PRECODE_SYMBOLS = 19,
    PNG_MAX_PRECODE_BITS = 7,

    /* The places of a header's fields. Those that it does not need have no bits. */
    PNG_ZLIB_FIELD = 0,
    PNG_TYPE_FIELD,
    PNG_COUNTS_FIELD,
    PNG_PRECODE_FIELDS,
    PNG_LENGTH_FIELDS = PNG_PRECODE_FIELDS + PNG_PRECODE_SYMBOLS,
    PNG_HEADER_FIELDS = PNG_LENGTH_FIELDS + PNG_SYMBOLS,
};

/* Bits to be written, from the lowest on. */
struct png_field {
    uint16_t bits, count;
};

struct png_block {
    struct png_field header[PNG_HEADER_FIELDS], codes[PNG_SYMBOLS];
    uint32_t size; /* of the chunk's body */
};

struct png_tree {
    uint32_t used;
    uint32_t unsorted[PNG_FIRST_DISTANCE_SYMBOL];
    uint32_t leaves[PNG_FIRST_DISTANCE_SYMBOL + 2];  /* uses << 16 | symbol, in rising order */
    uint32_t weights[PNG_FIRST_DISTANCE_SYMBOL + 1]; /* of the inner nodes, likewise shifted */
    uint16_t first_child[PNG_FIRST_DISTANCE_SYMBOL]; /* the first inner node not under an earlier */
    uint32_t of_length[PNG_MAX_CODE_BITS + 1];
    uint16_t in_group[PNG_SYMBOLS / PNG_GROUP][PNG_MAX_CODE_BITS + 1]; /* the same, by group */
};

struct png_block_work {
    uint32_t uses[PNG_SYMBOLS]; /* the caller counts the units here */
    uint32_t precode_uses[PNG_PRECODE_SYMBOLS];
    struct png_field precode[PNG_PRECODE_SYMBOLS];
    struct png_tree tree;
};

TEAM_FN struct png_field png_field_of(uint32_t bits, uint32_t count)
{
    const struct png_field field = {(uint16_t)bits, (uint16_t)count};
    return field;
}

/* Sorts the symbols that are used, and returns their number. Each counts those before it. */
TEAM_FN uint32_t png_sort_leaves(struct png_tree *tree, const uint32_t *uses, uint32_t symbols)
{
    if (team_leads())
        tree->used = 0;
    team_sync();
    TEAM_FOR (symbol, symbols)
        if (uses[symbol])
            tree->unsorted[team_count(&tree->used)] = uses[symbol] << 16 | symbol;
    team_sync();

    /* Decoders demand a complete code, which has at least two symbols. */
    const uint32_t used = tree->used, count = MAX(used, 2U);
    for (uint32_t i = used; i < count && team_leads(); i++)
        tree->unsorted[i] = i && tree->unsorted[0] % 0x10000 == 0;
    team_sync();

    TEAM_FOR (i, count) {
        const int32_t leaf = (int32_t)tree->unsorted[i]; /* SSE2 compares only signed numbers */
        uint32_t rank = 0;
        for (uint32_t other = 0; other < count; other++)
            rank += (int32_t)tree->unsorted[other] < leaf;
        tree->leaves[rank] = leaf;
    }
    team_sync();
    return count;
}

/*
 * Huffman's method, which joins the two lightest nodes. The inner nodes are made in order of
 * weight, so those two are among the next two leaves and the next two inner nodes.
 */
TEAM_FN void png_join_nodes(struct png_tree *tree, uint32_t count)
{
    const uint32_t none = UINT32_MAX;
    tree->leaves[count] = tree->leaves[count + 1] = tree->weights[0] = none;
    for (uint32_t made = 0, leaf = 0, inner = 0; made < count - 1; made++) {
        tree->weights[made + 1] = none;
        const uint32_t leaf_0 = tree->leaves[leaf] >> 16, leaf_1 = tree->leaves[leaf + 1] >> 16;
        const uint32_t inner_0 = tree->weights[inner], inner_1 = tree->weights[inner + 1];
        const uint32_t inner_children = (inner_0 < leaf_1) + (inner_1 < leaf_0);
        tree->weights[made] = MIN(leaf_0, inner_1) + MIN(leaf_1, inner_0);
        tree->first_child[made] = (uint16_t)inner;
        inner += inner_children;
        leaf += 2 - inner_children;
    }
}

/* Counts the leaves at each depth. The inner nodes of one depth are consecutive. */
TEAM_FN void png_count_lengths(struct png_tree *tree, uint32_t count, uint32_t max_bits)
{
    uint32_t *of_length = tree->of_length, space = 0; /* that is taken, in the longest codes */
    for (uint32_t length = 0; length <= PNG_MAX_CODE_BITS; length++)
        of_length[length] = 0;
    for (uint32_t depth = 1, end = count - 1, begin = end - 1; begin < end; depth++) {
        const uint32_t below = tree->first_child[begin], length = MIN(depth, max_bits);
        const uint32_t leaves = 2 * (end - begin) - (begin - below);
        of_length[length] += leaves;
        space += leaves << (max_bits - length);
        end = begin;
        begin = below;
    }

    /* Leaves that were too deep have been raised. To make room, pair one with a shorter code. */
    for (; space > 1U << max_bits; space--) {
        uint32_t length = max_bits - 1;
        while (!of_length[length])
            length--;
        of_length[max_bits]--;
        of_length[length]--;
        of_length[length + 1] += 2;
    }
}

/* Sets the `count` of each symbol's code. */
TEAM_FN void png_choose_lengths(struct png_tree *tree, const uint32_t *uses, uint32_t symbols,
                                uint32_t max_bits, struct png_field *codes)
{
    TEAM_FOR (symbol, symbols)
        codes[symbol] = png_field_of(0, 0);
    const uint32_t count = png_sort_leaves(tree, uses, symbols);
    if (team_leads()) {
        png_join_nodes(tree, count);
        png_count_lengths(tree, count, max_bits);
    }
    team_sync();

    TEAM_FOR (length, max_bits + 1) {
        uint32_t first = 0;
        for (uint32_t longer = length + 1; longer <= max_bits; longer++)
            first += tree->of_length[longer];
        for (uint32_t i = first, end = first + tree->of_length[length]; i < end; i++)
            codes[tree->leaves[i] % 0x10000].count = (uint16_t)length;
    }
    team_sync();
}

/*
 * The codes follow from their lengths: they count up, by length and then by symbol. Deflate packs
 * them from the top bit on, but everything else from the bottom bit.
 */
TEAM_FN void png_assign_codes(struct png_tree *tree, struct png_field *codes, uint32_t symbols)
{
    TEAM_FOR (group, DIV_UP(symbols, PNG_GROUP)) {
        uint16_t *counts = tree->in_group[group];
        for (uint32_t length = 0; length <= PNG_MAX_CODE_BITS; length++)
            counts[length] = 0;
        for (uint32_t i = group * PNG_GROUP; i < MIN((group + 1) * PNG_GROUP, symbols); i++)
            codes[i].bits = counts[codes[i].count]++;
    }
    team_sync();

    /* Each count becomes the first code of its length in its group. */
    for (uint32_t length = 1, code = 0; team_leads() && length <= PNG_MAX_CODE_BITS; length++) {
        for (uint32_t group = 0; group < DIV_UP(symbols, PNG_GROUP); group++) {
            const uint32_t count = tree->in_group[group][length];
            tree->in_group[group][length] = (uint16_t)code;
            code += count;
        }
        code *= 2;
    }
    team_sync();

    TEAM_FOR (i, symbols) {
        const uint32_t length = codes[i].count;
        if (length)
            codes[i].bits =
                reverse_bits(tree->in_group[i / PNG_GROUP][length] + codes[i].bits, length);
    }
    team_sync();
}

/* Where the header's list of an alphabet's lengths can stop. Some symbol has a code. */
TEAM_FN uint32_t png_lengths_end(const struct png_field *codes, uint32_t end)
{
    while (!codes[end - 1].count)
        end--;
    return end;
}

/* The precode's symbols that stand for several lengths. */
enum { PNG_REPEAT = 16, PNG_FEW_ZEROS, PNG_MANY_ZEROS };

/*
 * Lists `count` equal lengths as symbols of the precode. For now each field has its symbol plus 1
 * as `count`, and its extra bits as `bits`.
 */
TEAM_FN void png_list_run(uint32_t length, uint32_t count, struct png_field *to, uint32_t *uses)
{
    for (uint32_t done = 0; done < count;) {
        uint32_t symbol = length, least = 1, most = 1;
        if (!length && count - done >= 11)
            symbol = PNG_MANY_ZEROS, least = 11, most = 138;
        else if (!length && count - done >= 3)
            symbol = PNG_FEW_ZEROS, least = 3, most = 10;
        else if (done && count - done >= 3)
            symbol = PNG_REPEAT, least = 3, most = 6;
        const uint32_t taken = MIN(count - done, most);
        to[done] = png_field_of(taken - least, symbol + 1);
        team_count(&uses[symbol]);
        done += taken;
    }
}

/* Fills the fields that describe a dynamic block's codes. */
TEAM_FN void png_describe_codes(struct png_block_work *work, struct png_block *block)
{
    const struct png_field *codes = block->codes;
    struct png_field *listed = block->header + PNG_LENGTH_FIELDS;
    const uint32_t middle = PNG_FIRST_DISTANCE_SYMBOL;
    const uint32_t first_end = png_lengths_end(codes, middle);
    const uint32_t second_end = png_lengths_end(codes, PNG_SYMBOLS);
    TEAM_FOR (i, PNG_SYMBOLS) {
        const uint32_t end = i < middle ? first_end : second_end, length = codes[i].count;
        if (i >= end || (i % middle && codes[i - 1].count == length))
            continue;
        uint32_t count = 1;
        while (i + count < end && codes[i + count].count == length)
            count++;
        png_list_run(length, count, listed + i, work->precode_uses);
    }
    team_sync();
    png_choose_lengths(&work->tree, work->precode_uses, PNG_PRECODE_SYMBOLS, PNG_MAX_PRECODE_BITS,
                       work->precode);
    png_assign_codes(&work->tree, work->precode, PNG_PRECODE_SYMBOLS);

    TEAM_FOR (i, PNG_SYMBOLS) {
        if (!listed[i].count)
            continue;
        const uint32_t symbol = listed[i].count - 1;
        const uint32_t extra = symbol < PNG_REPEAT ? 0 : symbol < PNG_MANY_ZEROS ? symbol - 14 : 7;
        const struct png_field code = work->precode[symbol];
        listed[i] = png_field_of(code.bits | listed[i].bits << code.count, code.count + extra);
    }
    TEAM_FOR (i, PNG_PRECODE_SYMBOLS) { /* in the order 16, 17, 18, 0, 8, 7, 9, 6, 10 and so on */
        const uint32_t symbol = i < 3 ? 16 + i : i == 3 ? 0 : i % 2 ? 9 - i / 2 : 6 + i / 2;
        block->header[PNG_PRECODE_FIELDS + i] = png_field_of(work->precode[symbol].count, 3);
    }
    if (team_leads())
        block->header[PNG_COUNTS_FIELD] = png_field_of(
            (first_end - 257) | (second_end - middle - 1) << 5 | (PNG_PRECODE_SYMBOLS - 4) << 10,
            14);
    team_sync();
}

TEAM_FN uint32_t png_fixed_length(uint32_t symbol)
{
    if (symbol >= PNG_FIRST_DISTANCE_SYMBOL)
        return 5;
    return symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : 8;
}

/* The block gets codes of its own, unless the fixed ones make it smaller. For a whole team. */
TEAM_FN void png_plan_block(struct png_block_work *work, bool is_first, bool is_last,
                            struct png_block *block)
{
    enum { FIXED = 1, DYNAMIC = 2, TYPE_BITS = 3, ZLIB_HEADER = 0x0178 };
    const uint32_t middle = PNG_FIRST_DISTANCE_SYMBOL, *uses = work->uses;
    struct png_field *codes = block->codes;
    TEAM_FOR (i, PNG_HEADER_FIELDS)
        block->header[i] = png_field_of(0, 0);
    TEAM_FOR (i, PNG_PRECODE_SYMBOLS)
        work->precode_uses[i] = 0;
    if (team_leads())
        work->uses[PNG_END_SYMBOL] = 1;
    png_choose_lengths(&work->tree, uses, middle, PNG_MAX_CODE_BITS, codes);
    png_choose_lengths(&work->tree, uses + middle, PNG_SYMBOLS - middle, PNG_MAX_CODE_BITS,
                       codes + middle);
    png_describe_codes(work, block);

    uint32_t dynamic_bits = 0, fixed_bits = 0;
    TEAM_FOR (i, PNG_HEADER_FIELDS)
        dynamic_bits += block->header[i].count;
    TEAM_FOR (i, PNG_SYMBOLS) {
        dynamic_bits += uses[i] * (codes[i].count + png_extra_bits(i));
        fixed_bits += uses[i] * (png_fixed_length(i) + png_extra_bits(i));
    }
    dynamic_bits = team_sum(dynamic_bits);
    fixed_bits = team_sum(fixed_bits);

    const bool is_fixed = fixed_bits <= dynamic_bits;
    if (is_fixed) {
        TEAM_FOR (i, PNG_HEADER_FIELDS)
            block->header[i] = png_field_of(0, 0);
        TEAM_FOR (i, PNG_SYMBOLS)
            codes[i].count = (uint16_t)png_fixed_length(i);
        team_sync();
    }
    png_assign_codes(&work->tree, codes, middle);
    png_assign_codes(&work->tree, codes + middle, PNG_SYMBOLS - middle);

    if (team_leads()) {
        const uint32_t bits = TYPE_BITS + MIN(fixed_bits, dynamic_bits) + (is_last ? 0 : TYPE_BITS);
        if (is_first)
            block->header[PNG_ZLIB_FIELD] = png_field_of(ZLIB_HEADER, 16);
        block->header[PNG_TYPE_FIELD] =
            png_field_of(is_last | (is_fixed ? FIXED : DYNAMIC) << 1, TYPE_BITS);
        block->size = (is_first ? 2 : 0) + DIV_UP(bits, 8) + 4;
    }
    team_sync();
}

#endif
