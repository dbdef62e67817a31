/* Our own parsers, cut off at every byte. Each cut has its own allocation, for the sanitizers. */
#include "unit/unit.h"

#include "codec/exif.h"
#include "http/multipart.h"

static struct bytes cut(const char *whole, size_t size)
{
    uint8_t *copy = malloc(MAX(size, 1));
    require(copy);
    return (struct bytes){memcpy(copy, whole, size), size};
}

static const char form_text[] = "preamble\r\n--xy \r\n"
                                "content-disposition: form-data; filename=\"a;name=b\"; name=up\r\n"
                                "\r\n"
                                "one\r\n--xyz\r\ntwo\r\n--xy\r\n"
                                "Content-Disposition: form-data; name=\"note\"\r\n"
                                "\r\n--xy--";

TEST(a_form_gives_its_parts_in_place)
{
    struct multipart form;
    struct part part;
    struct error err = {0};
    const struct bytes body = {(const uint8_t *)form_text, sizeof form_text - 1};
    require(multipart_open(&form, body, "xy", &err));

    require(multipart_next(&form, &part, &err));
    assert_string_equal(part.name, "up");
    assert_true(part.is_file);
    assert_ptr_equal(part.content.data, strstr(form_text, "one"));
    assert_int_equal(part.content.size, strlen("one\r\n--xyz\r\ntwo"));

    require(multipart_next(&form, &part, &err));
    assert_string_equal(part.name, "note");
    assert_true(!part.is_file && part.content.size == 0);
    assert_false(multipart_next(&form, &part, &err));
    assert_int_equal(err.status, STATUS_OK);
}

TEST(a_form_cut_short_is_always_an_error)
{
    for (size_t size = 0; size < sizeof form_text - 1; size++) {
        const struct bytes body = cut(form_text, size);
        struct multipart form;
        struct part part;
        struct error err = {0};
        if (multipart_open(&form, body, "xy", &err))
            while (multipart_next(&form, &part, &err))
                assert_true(part.content.data + part.content.size <= body.data + size);
        assert_error(&err, STATUS_BAD_REQUEST, "multipart");
        free((void *)body.data);
    }
}

TEST(an_orientation_counts_only_once_its_entry_is_whole)
{
    static const char little[] = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0";
    static const char big[] = "MM\0*\0\0\0\x08\xff\xff\x01\x12\0\x03\0\0\0\x01\0\x06\0\0";
    for (size_t size = 0; size < sizeof little; size++) {
        for (int order = 0; order < 2; order++) {
            const struct bytes exif = cut(order ? big : little, size);
            assert_int_equal(exif_orientation(exif), size == sizeof little - 1 ? 6 : 1);
            free((void *)exif.data);
        }
    }
}

RUN_TESTS(cmocka_unit_test(a_form_gives_its_parts_in_place),
          cmocka_unit_test(a_form_cut_short_is_always_an_error),
          cmocka_unit_test(an_orientation_counts_only_once_its_entry_is_whole))
