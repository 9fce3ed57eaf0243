#include "tests/unit/support.h"
#include "tools/bench/roofline/grid.h"

static void places_a_sample_by_the_known_offsets(void **state)
{
    struct placing placing;
    (void)state;
    assert_true(grid_place(64, 16, 3.3, -2.6, -1.7, &placing));
    assert_int_equal(placing.kernel, 252416);
    assert_int_equal(placing.patch, 1371);
}

static void refuses_what_leaves_the_grid_or_the_planes(void **state)
{
    struct placing placing;
    (void)state;
    assert_true(grid_place(64, 16, -24, 24.9, 16.9, &placing));
    assert_false(grid_place(64, 16, -24.1, 0, 0, &placing));
    assert_false(grid_place(64, 16, 0, 25, 0, &placing));
    assert_false(grid_place(64, 16, 0, 0, 17, &placing));
    assert_false(grid_place(64, 16, 0, 0, -17, &placing));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_a_sample_by_the_known_offsets),
        cmocka_unit_test(refuses_what_leaves_the_grid_or_the_planes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
