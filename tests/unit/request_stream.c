#include "unit.h"

#include "base/permutation.h"
#include "storage/parallel.h"
#include "storage/request_stream.h"

// Returns all requests of one worker's pass, which the caller frees, and describes that in `*pass`.
static struct source_request *collect_requests(const struct io_params *params, int worker_index, int worker_count,
                                               uint64_t seed, struct source_pass *pass)
{
    struct request_stream stream;
    request_stream_init(&stream, params, nullptr);
    request_stream_begin_pass(&stream, (struct source_pass){params, nullptr, worker_index, worker_count, .seed = seed});
    *pass = stream.pass;
    struct source_request *requests = nullptr;
    size_t count = 0;
    while (stream.next < stream.end || request_stream_refill_batch(&stream))
        *APPEND(requests, count) = *stream.next++;
    assert_int_equal(count, pass->request_count);
    request_stream_free(&stream);
    return requests;
}

static void test_workers_access_each_block_once(void **)
{
    uint64_t seed = 1;
    for (int iteration = 0; iteration < 600; iteration++) {
        struct io_params params = {
            .op = OP_WRITE,
            .pattern = iteration % 3,
            .layout = iteration / 3 % 2,
            .size = 1 + (int64_t)random_next_below(&seed, 50000),
            .stride = 2 + (int64_t)random_next_below(&seed, 40),
        };
        int64_t request_count = 1 + (int64_t)random_next_below(&seed, 300);
        params.volume = request_count * params.size + (int64_t)random_next_below(&seed, params.size);
        int worker_count = params.layout == LAYOUT_SHARED ? 1 + iteration % 7 : 1;
        AUTO_FREE bool *visited = xcalloc(request_count * worker_count, sizeof *visited);
        for (int worker_index = 0; worker_index < worker_count; worker_index++) {
            struct source_pass pass;
            AUTO_FREE struct source_request *requests =
                collect_requests(&params, worker_index, worker_count, iteration, &pass);
            assert_int_equal(pass.request_count, request_count);
            for (uint64_t i = 0; i < pass.request_count; i++) {
                uint64_t offset = requests[i].offset;
                assert_int_equal(offset % params.size, 0);
                assert_in_range(offset / params.size, 0, request_count * worker_count - 1);
                assert_false(visited[offset / params.size]);
                visited[offset / params.size] = true;
            }
        }
    }
}

// The mean distance between two independent, uniform indices is a third of their range.
static void test_permutation_distributes_indices_uniformly(void **)
{
    for (uint64_t bound = 5000; bound < UINT64_C(1) << 50; bound = bound * 11 + 3) {
        struct permutation shuffle = permutation_create(bound, bound);
        double mean_distance = 0;
        int adjacent_count = 0;
        for (uint64_t i = 0; i < 4000; i++) {
            double delta =
                (double)permutation_get_element(&shuffle, i + 1) - (double)permutation_get_element(&shuffle, i);
            mean_distance += fabs(delta) / 4000;
            adjacent_count += delta == 1;
        }
        assert_near(mean_distance, (double)bound / 3, 0.06);
        assert_true(adjacent_count < 10);
    }
}

static void test_small_cold_reads_use_separate_pages(void **)
{
    struct io_params params = {
        .op = OP_READ, .pattern = PATTERN_RANDOM, .cache = CACHE_COLD, .size = 1000, .volume = 1 << 20};
    struct source_pass pass;
    AUTO_FREE struct source_request *requests = collect_requests(&params, 0, 1, 7, &pass);
    for (uint64_t i = 0; i < pass.request_count; i++)
        assert_int_equal(requests[i].offset % 4096, 0);
    assert_true(pass.request_count > 0 && pass.geometry.end <= 1 << 20);
}

// A request that crossed a dataset boundary would need an additional collective call on one rank only.
static void test_spaced_reads_start_at_each_dataset_and_stay_within_it(void **)
{
    constexpr int dataset_bytes = 20000;
    struct io_params params = {.op = OP_READ,
                               .pattern = PATTERN_RANDOM,
                               .cache = CACHE_COLD,
                               .size = 1000,
                               .volume = 7 * dataset_bytes,
                               .datasets = 7};
    struct source_pass pass;
    AUTO_FREE struct source_request *requests = collect_requests(&params, 0, 1, 7, &pass);
    for (uint64_t i = 0; i < pass.request_count; i++) {
        uint64_t dataset_start = i / (pass.request_count / params.datasets) * dataset_bytes;
        assert_in_range(requests[i].offset, dataset_start, dataset_start + dataset_bytes - params.size);
        assert_true(requests[i].offset + params.size <= pass.geometry.end);
    }
}

static struct io_params generate_random_tile_params(uint64_t *seed)
{
    struct io_params params = {
        .pattern = (enum io_pattern)random_next_below(seed, 3),
        .layout = (enum io_layout)random_next_below(seed, 2),
        .ranks = 1 + (int64_t)random_next_below(seed, 5),
        .threads = 1,
        .stride = 3,
        .datasets = 1 + (int64_t)random_next_below(seed, 3),
        .block = 1 + (int64_t)random_next_below(seed, 7),
    };
    params.size = params.block * (1 + (int64_t)random_next_below(seed, 4));
    params.width = params.block * (1 + (int64_t)random_next_below(seed, 6));
    if (params.pattern == PATTERN_STRIDED && params.layout == LAYOUT_SHARED && random_next_below(seed, 2))
        params.width = UNSET;
    params.volume = parallel_round_volume(&params, 1 + (int64_t)random_next_below(seed, 2000));
    return params;
}

static void test_tiles_cover_each_byte_once_within_their_dataset(void **)
{
    uint64_t seed = 7;
    for (int iteration = 0; iteration < 2000; iteration++) {
        struct io_params params = generate_random_tile_params(&seed);
        int worker_count = (int)io_count_workers_per_file(&params);
        uint64_t total_bytes = params.volume * worker_count, dataset_bytes = total_bytes / params.datasets,
                 covered_bytes = 0;
        AUTO_FREE bool *seen = xcalloc(total_bytes, sizeof *seen);
        for (int worker_index = 0; worker_index < worker_count; worker_index++) {
            struct source_pass pass;
            AUTO_FREE struct source_request *requests =
                collect_requests(&params, worker_index, worker_count, iteration, &pass);
            for (uint64_t request_index = 0; request_index < pass.request_count; request_index++) {
                uint64_t start = requests[request_index].offset;
                assert_true(start + params.size <= pass.geometry.end);
                for (int64_t i = 0; i < params.size; i++, covered_bytes++) {
                    uint64_t offset =
                        start + i / pass.geometry.row_size * pass.geometry.row_pitch + i % pass.geometry.row_size;
                    assert_true(offset < total_bytes && !seen[offset]);
                    assert_int_equal(offset / dataset_bytes, request_index / (pass.request_count / params.datasets));
                    seen[offset] = true;
                }
            }
        }
        assert_int_equal(covered_bytes, total_bytes);
    }
}

static void test_mixed_requests_keep_their_operation_across_passes(void **)
{
    struct io_params params = {
        .op = OP_MIXED, .pattern = PATTERN_RANDOM, .cache = CACHE_WARM, .size = 1, .volume = 10000, .read_percent = 70};
    struct source_pass pass;
    AUTO_FREE struct source_request *shuffled = collect_requests(&params, 0, 1, 1, &pass);
    AUTO_FREE struct source_request *repeated = collect_requests(&params, 0, 1, 2, &pass);
    int write_count = 0;
    for (uint64_t i = 0; i < pass.request_count; i++) {
        assert_int_equal(shuffled[i].offset, repeated[i].offset);
        assert_int_equal(shuffled[i].write, repeated[i].write);
        write_count += shuffled[i].write;
    }
    assert_int_equal(write_count, 3000);
}

static void test_interleaving_contains_every_request_of_its_worker(void **)
{
    struct io_params params = {
        .pattern = PATTERN_STRIDED, .layout = LAYOUT_SHARED, .size = 512, .volume = 8192, .offset = 100};
    struct source_pass pass;
    AUTO_FREE struct source_request *requests = collect_requests(&params, 1, 3, 0, &pass);
    struct io_interleaving blocks = pass.geometry.interleaving;
    assert_int_equal(blocks.size, params.size);
    for (uint64_t i = 0; i < pass.request_count; i++)
        assert_int_equal(requests[i].offset, blocks.offset + i * blocks.pitch);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_workers_access_each_block_once),
        cmocka_unit_test(test_permutation_distributes_indices_uniformly),
        cmocka_unit_test(test_small_cold_reads_use_separate_pages),
        cmocka_unit_test(test_spaced_reads_start_at_each_dataset_and_stay_within_it),
        cmocka_unit_test(test_tiles_cover_each_byte_once_within_their_dataset),
        cmocka_unit_test(test_mixed_requests_keep_their_operation_across_passes),
        cmocka_unit_test(test_interleaving_contains_every_request_of_its_worker),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
