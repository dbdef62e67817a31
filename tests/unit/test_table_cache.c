/* The table cache gives what axis_write() gives, whatever it has had to forget. */
#include "unit/unit.h"

#include "backend/table_cache.h"

static struct axis whole_axis(int inputs, int outputs, enum filter filter, bool antialias,
                              bool enlarging, size_t *table_size)
{
    return axis_make(&(struct sampling){.end = inputs,
                                        .length = inputs,
                                        .ratio = (double)inputs / outputs,
                                        .scaled = outputs,
                                        .outputs = outputs,
                                        .inputs = inputs,
                                        .filter = filter,
                                        .antialias = antialias,
                                        .enlarging = enlarging},
                     table_size);
}

static void check_axis(int inputs, int outputs, enum filter filter, bool antialias, bool enlarging)
{
    static _Alignas(16) uint8_t expected[64 * KIB], found[sizeof expected];
    size_t size = 0;
    const struct axis axis = whole_axis(inputs, outputs, filter, antialias, enlarging, &size);
    require(size <= sizeof expected);
    axis_write(&axis, expected);
    memset(found, 0xa5, size);
    const struct axis_list list = {1, {&axis}};
    (inputs % 2 ? cached_tables.axes : cached_tables_for_device.axes)(&list, found);
    require(memcmp(found, expected, size) == 0);
}

TEST(axes_that_differ_in_one_way_get_their_own_taps)
{
    for (int round = 0; round < 2; round++)
        for (enum filter filter = FILTER_LANCZOS; filter <= FILTER_NEAREST; filter++)
            for (int flags = 0; flags < 4; flags++)
                for (int again = 0; again < 2; again++)
                    check_axis(300, 224, filter, flags & 1, flags & 2);
}

/* Each axis takes about 24 KB, so these go round the ring several times. */
TEST(old_and_new_axes_are_right_as_the_cache_fills)
{
    for (int inputs = 1000; inputs < 2000; inputs++) {
        check_axis(inputs, 1000, FILTER_LINEAR, true, false);
        check_axis(MAX(inputs - 200 - inputs % 100, 1), 1000, FILTER_LINEAR, true, false);
    }
}

/* Each round adds an axis that the cache has not seen. The second is too large for it to keep. */
TEST(a_list_may_mix_cached_and_new_axes)
{
    static _Alignas(16) uint8_t expected[MIB], found[sizeof expected];
    static const int outputs[] = {50, 10000, 60, 70, 80};
    struct axis axes[COUNT_OF(outputs)];
    struct axis_list list = {0};
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        axes[i] = whole_axis(777, outputs[i], FILTER_LINEAR, true, false, &size);
        require(size <= sizeof expected);
        list.at[list.count++] = &axes[i];
        memset(expected, 0xa5, size);
        memset(found, 0xa5, size);
        axes_write(&list, expected);
        (i % 2 ? cached_tables.axes : cached_tables_for_device.axes)(&list, found);
        require(memcmp(found, expected, size) == 0);
    }
}

RUN_TESTS(cmocka_unit_test(axes_that_differ_in_one_way_get_their_own_taps),
          cmocka_unit_test(old_and_new_axes_are_right_as_the_cache_fills),
          cmocka_unit_test(a_list_may_mix_cached_and_new_axes))
