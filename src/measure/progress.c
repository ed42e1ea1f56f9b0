#include "measure/progress.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

// A dedicated thread renders the bar, so that a slow terminal never blocks a timed worker.
static struct {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    pthread_t render_thread;
    bool enabled, has_render_thread;
    size_t step_count, completed_count;
    double estimated_step_seconds, completed_seconds;
    uint64_t step_start_ns, subtask_start_ns, subtask_printed_ns;
    const char *label, *subtask_label; // interned
    _Atomic double subtask_fraction;
} progress = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .label = "", .subtask_label = ""};

static double estimate_subtask_remaining_seconds()
{
    double fraction = progress.subtask_fraction;
    bool known = *progress.subtask_label && fraction > 0;
    return known ? clock_get_seconds_since(progress.subtask_start_ns) * (1 - fraction) / fraction : 0;
}

// Returns a negative value while there is no data for an estimate.
static double estimate_remaining_seconds()
{
    double sample_count = (double)progress.completed_count + (progress.estimated_step_seconds > 0);
    double step_seconds =
        sample_count > 0 ? (progress.completed_seconds + progress.estimated_step_seconds) / sample_count : 0;
    double elapsed = *progress.subtask_label ? 0 : fmin(clock_get_seconds_since(progress.step_start_ns), step_seconds);
    double remaining = step_seconds * (double)(progress.step_count - progress.completed_count) - elapsed +
                       estimate_subtask_remaining_seconds();
    return sample_count > 0 || remaining > 0 ? fmax(remaining, 0) : -1;
}

static void render_progress_bar()
{
    constexpr int BAR_WIDTH = 20;
    char bar[BAR_WIDTH + 1] = "", remaining_text[32] = "";
    double seconds = estimate_remaining_seconds();
    double elapsed = progress.completed_seconds + clock_get_seconds_since(progress.step_start_ns);
    memset(bar, '-', BAR_WIDTH);
    if (seconds >= 0) {
        long rounded_seconds = lround(ceil(seconds));
        snprintf(remaining_text, sizeof remaining_text, ", %ld:%02ld left", rounded_seconds / 60, rounded_seconds % 60);
        memset(bar, '#', (size_t)(BAR_WIDTH * elapsed / (elapsed + seconds + 1e-9)));
    }
    AUTO_FREE char *line = xasprintf("[%s] %zu/%zu%s  %s", bar, MIN(progress.completed_count + 1, progress.step_count),
                                     progress.step_count, remaining_text,
                                     *progress.subtask_label ? progress.subtask_label : progress.label);
    struct winsize terminal = {};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
    fprintf(stderr, "\r%.*s\033[K", (terminal.ws_col ?: 80) - 1, line);
}

static void *run_render_thread(void *)
{
    pthread_mutex_lock(&progress.lock);
    while (progress.enabled) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += 250000000;
        deadline = (struct timespec){deadline.tv_sec + deadline.tv_nsec / 1000000000, deadline.tv_nsec % 1000000000};
        if (pthread_cond_timedwait(&progress.finished, &progress.lock, &deadline) != 0 && progress.step_count)
            render_progress_bar();
    }
    pthread_mutex_unlock(&progress.lock);
    fputs("\r\033[K", stderr);
    return nullptr;
}

void progress_enable()
{
    if (progress.enabled)
        return;
    progress.enabled = true;
    progress.step_count = progress.completed_count = 0;
    progress.completed_seconds = 0;
    progress.step_start_ns = clock_get_ns();
    progress.has_render_thread =
        isatty(STDERR_FILENO) && pthread_create(&progress.render_thread, nullptr, run_render_thread, nullptr) == 0;
}

void progress_set_remaining_steps(size_t step_count, double step_seconds)
{
    pthread_mutex_lock(&progress.lock);
    if (progress.completed_count + step_count > progress.step_count) {
        progress.step_count = progress.completed_count + step_count;
        progress.estimated_step_seconds = step_seconds;
    }
    pthread_mutex_unlock(&progress.lock);
}

static void set_label(const char **label, const char *value, uint64_t *start_ns)
{
    AUTO_FREE char *printable = text_escape_unprintable(value);
    pthread_mutex_lock(&progress.lock);
    *label = text_intern(printable);
    *start_ns = clock_get_ns();
    pthread_mutex_unlock(&progress.lock);
}

void progress_begin_step(const char *label)
{
    progress_set_remaining_steps(1, progress.estimated_step_seconds);
    set_label(&progress.label, label, &progress.step_start_ns);
}

void progress_end_step(const char *outcome)
{
    pthread_mutex_lock(&progress.lock);
    progress.completed_count++;
    progress.completed_seconds += clock_get_seconds_since(progress.step_start_ns);
    progress.step_start_ns = clock_get_ns();
    if (progress.enabled && !progress.has_render_thread && outcome) {
        double remaining = estimate_remaining_seconds();
        fprintf(stderr, "[%zu/%zu] %s: %s%s\n", progress.completed_count, progress.step_count, progress.label, outcome,
                remaining >= 1 ? text_intern_format(" (about %.0f s left)", remaining) : "");
    }
    pthread_mutex_unlock(&progress.lock);
}

void progress_set_subtask(const char *label)
{
    progress.subtask_fraction = 0;
    set_label(&progress.subtask_label, label ?: "", &progress.subtask_start_ns);
    progress.subtask_printed_ns = progress.subtask_start_ns;
}

void progress_update_subtask(double fraction)
{
    progress.subtask_fraction = fraction;
    if (progress.enabled && !progress.has_render_thread && clock_get_seconds_since(progress.subtask_printed_ns) > 5) {
        progress.subtask_printed_ns = clock_get_ns();
        fprintf(stderr, "%s: %.0f%% (about %.0f s left)\n", progress.subtask_label, 100 * fraction,
                estimate_subtask_remaining_seconds());
    }
}

void progress_disable()
{
    pthread_mutex_lock(&progress.lock);
    progress.enabled = false;
    pthread_cond_signal(&progress.finished);
    pthread_mutex_unlock(&progress.lock);
    if (progress.has_render_thread)
        pthread_join(progress.render_thread, nullptr);
    progress.has_render_thread = false;
}
