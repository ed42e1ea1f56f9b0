#include "net/traffic.h"

#include "base/interrupt.h"
#include "machine/rank_timeout.h"

#include <errno.h>
#include <math.h>
#include <sched.h>

constexpr double GRACE_SECONDS = 1.5; // for the endpoints to synchronize after one has failed

void traffic_reset_watchdog(const struct net_traffic *traffic)
{
    struct error timeout_error;
    raise_error(&timeout_error,
                "%s: communication timed out; one process has stopped, or the network between them has failed",
                traffic->pair_label);
    ranks_set_timeout(traffic->params->timeout + GRACE_SECONDS + traffic->untimed_seconds, &timeout_error);
}

// The timing loop's state for one batch of messages.
struct traffic_batch {
    struct net_traffic *traffic;
    struct meter *meter;         // null: not measured
    uint64_t delivered_count;    // deliveries already added to the meter
    uint64_t last_round_trip_ns; // when the last round trip ended
    uint64_t watchdog_reset_ns;  // when the watchdog was last set
    uint64_t idle_since_ns, last_yield_ns;
    struct timeout stall_timeout;  // of the current idle period; its `seconds` is 0 until it has started
    uint64_t consecutive_progress; // consecutive progress events without an idle period
    bool peer_aborted;             // the peer has failed, and reports the error itself
};

static inline uint64_t count_delivered_messages(const struct net_traffic *traffic)
{
    uint64_t delivered = 0;
    for (size_t i = 0; i < traffic->channel_count; i++)
        delivered += *traffic->channels[i].delivered_count;
    return delivered;
}

// A round trip counts as two messages of half its duration each; an RDMA read counts as one.
static inline void record_round_trip(struct traffic_batch *batch, const struct net_channel *channel)
{
    uint64_t messages = channel->protocol->reads_remote ? 1 : 2;
    uint64_t nanoseconds = channel->accepted_ns - batch->last_round_trip_ns;
    batch->last_round_trip_ns = channel->accepted_ns;
    batch->meter->op_count += messages;
    batch->meter->byte_count += messages * channel->payload.size;
    histogram_add_value(&batch->meter->latency, (nanoseconds + messages - 1) >> (messages - 1));
}

static inline void record_deliveries(struct traffic_batch *batch)
{
    const struct net_traffic *traffic = batch->traffic;
    uint64_t new_count = count_delivered_messages(traffic) - batch->delivered_count, now;
    batch->delivered_count += new_count;
    if (!new_count || !batch->meter)
        return;
    if (traffic->params->mode != MODE_PINGPONG) {
        batch->meter->op_count += new_count;
        batch->meter->byte_count += new_count * traffic->params->size;
        now = clock_get_fast_ns();
    } else if (traffic->channels->is_leader) {
        record_round_trip(batch, traffic->channels);
        now = batch->last_round_trip_ns;
    } else {
        return;
    }
    if (now >= batch->meter->next_check_ns)
        meter_check_stop_conditions(batch->meter, now);
}

// Completions from before the links were armed raise no event, so the caller polls once between arming and sleeping.
[[nodiscard]] static bool arm_links_or_sleep(const struct net_traffic *traffic, bool is_armed, struct pollfd *poll_fds,
                                             struct error *err)
{
    constexpr int POLL_TIMEOUT_MS = 20;
    if (is_armed)
        return poll(poll_fds, traffic->channel_count, POLL_TIMEOUT_MS) >= 0 || errno == EINTR ||
               raise_error(err, "cannot wait for an event: %m");
    for (size_t i = 0; i < traffic->channel_count; i++)
        if (!traffic->channels[i].transport->arm_events(traffic->channels[i].link, &poll_fds[i], err))
            return false;
    return true;
}

// The peer, or kernel work for it, may be waiting for this CPU. Verbs yields less often: it needs the kernel only with
// Soft-RoCE, where a system call is expensive.
static void yield_cpu_if_due(struct traffic_batch *batch, uint64_t now, uint64_t idle_ns)
{
    uint64_t min_interval_ns = batch->traffic->params->transport == TRANSPORT_VERBS ? 200000 : 20000;
    if (now - batch->last_yield_ns > CLAMP(idle_ns / 2, min_interval_ns, 500000)) {
        sched_yield();
        batch->last_yield_ns = now;
    }
}

// Called periodically while there is no progress. Returns false on a timeout or an abort request, to end the batch.
[[nodiscard]] static bool handle_idle_period(struct traffic_batch *batch, struct error *err)
{
    constexpr int STALL_NS = 10000000; // shorter idle periods are part of normal traffic, and must stay cheap
    constexpr int WATCHDOG_RESET_NS = 250000000;
    uint64_t now = clock_get_fast_ns();
    if (!batch->idle_since_ns) {
        batch->idle_since_ns = batch->last_yield_ns = now;
        batch->stall_timeout.seconds = 0;
    }
    if (batch->idle_since_ns - batch->watchdog_reset_ns > WATCHDOG_RESET_NS) {
        traffic_reset_watchdog(batch->traffic);
        batch->watchdog_reset_ns = batch->idle_since_ns;
    }
    uint64_t idle_ns = now - batch->idle_since_ns;
    yield_cpu_if_due(batch, now, idle_ns);
    if (idle_ns <= STALL_NS)
        return true;
    if (batch->stall_timeout.seconds == 0) {
        batch->stall_timeout =
            timeout_start_countdown((struct timeout){batch->traffic->params->timeout, .seconds_after_signal = 0.25});
        raise_error(&batch->stall_timeout.error,
                    "no progress for %.1f s: the peer has stopped, or the link drops all packets; "
                    "if the link is only slow, increase --timeout",
                    batch->stall_timeout.seconds);
    }
    batch->peer_aborted = group_has_abort_request(batch->traffic->pair);
    return !batch->peer_aborted && timeout_check_expiry(&batch->stall_timeout, err);
}

// Blocking is safe only if each endpoint has its own CPU, since a blocked endpoint does not yield. Two of every 32
// iterations still poll, to detect when that stops being true.
static inline bool can_block_for_reply(const struct traffic_batch *batch)
{
    return batch->consecutive_progress > 64 && batch->consecutive_progress % 32 > 1 &&
           batch->traffic->channel_count == 1;
}

[[nodiscard]] static bool poll_until_batch_complete(struct traffic_batch *batch, struct error *err)
{
    struct net_traffic *traffic = batch->traffic;
    struct net_channel *const first = traffic->channels, *const end = first + traffic->channel_count;
    const bool events = traffic->params->wait == WAIT_EVENT;
    AUTO_FREE struct pollfd *poll_fds = events ? xcalloc(traffic->channel_count, sizeof *poll_fds) : nullptr;
    for (uint64_t last_progress = UINT64_MAX, idle_polls = 0;;) {
        uint64_t progress = 0;
        for (struct net_channel *channel = first; channel < end; channel++) {
            if (!channel_make_progress(channel, can_block_for_reply(batch), err))
                return false;
            progress += channel->link->progress_count + channel->accepted_count;
        }
        if (progress != last_progress) {
            record_deliveries(batch);
            bool finished = true;
            for (const struct net_channel *channel = first; channel < end; channel++)
                finished &= channel_is_batch_complete(channel);
            if (finished)
                return true;
            last_progress = progress;
            batch->consecutive_progress = batch->idle_since_ns ? 0 : batch->consecutive_progress + 1;
            idle_polls = batch->idle_since_ns = 0;
        } else if (events) {
            if (!arm_links_or_sleep(traffic, idle_polls++ % 2, poll_fds, err) || !handle_idle_period(batch, err))
                return batch->peer_aborted;
        } else if (++idle_polls % 32 == 0 && !handle_idle_period(batch, err)) {
            return batch->peer_aborted;
        }
    }
}

// Runs `count` messages, or round trips, on each channel.
[[nodiscard]] static bool run_message_batch(struct net_traffic *traffic, uint64_t count, struct meter *meter,
                                            struct error *err)
{
    struct traffic_batch batch = {traffic, meter, count_delivered_messages(traffic)};
    batch.watchdog_reset_ns = batch.last_round_trip_ns = clock_get_fast_ns();
    bool ok = true;
    for (size_t i = 0; ok && i < traffic->channel_count; i++)
        ok = channel_begin_batch(&traffic->channels[i], count, err);
    if (ok && poll_until_batch_complete(&batch, err))
        return true;
    traffic->stalled = true;
    struct error abort_error = *err;
    error_add_prefix(&abort_error, "%s", traffic->pair_label);
    ranks_set_timeout(interrupt_get_signal() ? 0.1 : GRACE_SECONDS, &abort_error);
    return false;
}

// Verifies the payloads of the last batch, and generates new data for the next.
[[nodiscard]] static bool verify_and_refill_payloads(void *context, int, struct error *err)
{
    struct net_traffic *traffic = context;
    bool should_verify = traffic->params->measure.verify != VERIFY_OFF;
    bool is_first_sample = traffic->sample_count++ == 0;
    traffic_reset_watchdog(traffic);
    for (size_t i = 0; (should_verify || is_first_sample) && i < traffic->channel_count; i++) {
        struct net_channel *channel = &traffic->channels[i];
        uint64_t own_key = pattern_derive_key(traffic->pattern_seed, traffic->sample_count, 2 * i + channel->is_leader);
        uint64_t peer_key =
            pattern_derive_key(traffic->pattern_seed, traffic->sample_count, 2 * i + !channel->is_leader);
        if (!channel_verify_batch(channel, err) ||
            !payload_prepare_sample(&channel->payload, channel->batch_end, own_key, peer_key, channel->sends_data, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool run_sample(void *context, int, struct meter *meter, struct error *err)
{
    struct net_traffic *traffic = context;
    const struct net_channel *channel = traffic->channels;
    bool counts_both_directions = traffic->params->mode == MODE_PINGPONG && !channel->protocol->reads_remote;
    uint64_t count = howmany(meter->op_limit - meter->op_count, counts_both_directions ? 2 : traffic->channel_count);
    if (traffic->params->measure.verify == VERIFY_FULL)
        count = MIN(count, channel->depths.send_ring);
    if (traffic->remaining_count == 0) // a new pass
        traffic->remaining_count = howmany(traffic->params->messages, (int64_t)traffic->channel_count);
    count = MIN(count, traffic->remaining_count);
    traffic->remaining_count -= count;
    meter->pass_finished = traffic->remaining_count == 0;
    return run_message_batch(traffic, count, meter, err);
}

// The warm-up is one unbounded pass, as is the whole measurement without --repeat.
static void end_warm_up(void *context)
{
    struct net_traffic *traffic = context;
    if (traffic->params->messages != UNSET)
        traffic->remaining_count = 0;
}

// The minimum time of a single message or round trip, over up to 3 attempts: the first includes initialization costs.
[[nodiscard]] static bool measure_min_trip_time(struct net_traffic *traffic, double *min_seconds, struct error *err)
{
    *min_seconds = INFINITY;
    for (int attempt = 0; attempt < 3 && (attempt == 0 || *min_seconds < 0.1); attempt++) {
        group_wait_at_barrier(traffic->pair);
        uint64_t started = clock_get_ns();
        bool ok = run_message_batch(traffic, 1, nullptr, err);
        double seconds = clock_get_seconds_since(started);
        if (!group_reduce_status(traffic->pair, ok, err) ||
            !group_reduce_status(traffic->pair, verify_and_refill_payloads(traffic, 0, err), err))
            return false;
        *min_seconds = fmin(*min_seconds, group_reduce_max(traffic->pair, seconds));
    }
    return true;
}

// Without interference, a fast link's result converges within milliseconds. A stream's pipeline is empty at the start
// and end of a sample, so a sample must last 100 times `trip_seconds` to keep that overhead under 1%.
static struct stopping_rule get_default_stopping_rule(enum net_mode mode, double trip_seconds)
{
    struct stopping_rule rule = NET_DEFAULT_RULE;
    if (mode == MODE_PINGPONG) {
        double scale = CLAMP(30 * trip_seconds, rule.min_seconds, 1) / rule.min_seconds;
        return (struct stopping_rule){scale * rule.warm_up_seconds, scale * rule.min_seconds, scale * rule.max_seconds,
                                      scale * rule.check_interval, .extended_max_seconds = rule.extended_max_seconds};
    }
    double min_seconds = CLAMP(100 * trip_seconds, 0.1, 1.5);
    return (struct stopping_rule){min_seconds / 4, min_seconds, fmax(min_seconds, fmin(3 * min_seconds, 1)),
                                  min_seconds};
}

bool traffic_run_trial(struct net_traffic *traffic, struct trial *trial, struct error *err)
{
    double trip_seconds;
    traffic->pattern_seed = random_get_entropy();
    group_broadcast_bytes(traffic->pair, &traffic->pattern_seed, sizeof traffic->pattern_seed, 0);
    if (!group_reduce_status(traffic->pair, verify_and_refill_payloads(traffic, 0, err), err) ||
        !measure_min_trip_time(traffic, &trip_seconds, err))
        return false;
    struct stopping_rule default_rule = get_default_stopping_rule(traffic->params->mode, trip_seconds);
    struct stopping_rule rule = measure_get_stopping_rule(&traffic->params->measure, default_rule);
    if (rule.pass_count > 0)
        rule.warm_up_seconds = default_rule.warm_up_seconds;
    traffic->untimed_seconds += 2 * trip_seconds;
    traffic->remaining_count = UINT64_MAX;
    struct workload workload = {
        .context = traffic,
        .pool = traffic->thread_pool,
        .group = traffic->pair,
        .lockstep = true,
        .target_sample_seconds = fmax(0.5, 1.05 * default_rule.min_seconds),
        .run_sample = run_sample,
        .after_sample = verify_and_refill_payloads,
        .after_warm_up = end_warm_up,
    };
    return trial_run(&workload, 1, rule, trial, err);
}
