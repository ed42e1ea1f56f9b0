#include "profile/sampler/source_lines.h"

#include "base/memory.h"
#include "profile/native/symbols.h"
#include "profile/sampler/frames.h"

static void resolve_frame_line(struct sample_set *set, struct sampled_frame *frame, struct symbol_resolver *resolver)
{
    struct profile_call_site site = {.module = set->strings.keys[frame->module], .offset = frame->offset};
    symbols_resolve_call_site(resolver, &site, symbols_read_fingerprint(site.module));
    if (!site.file)
        return;
    frame->file = sample_set_add_string(set, site.file);
    frame->line = site.line;
    frame->function = sample_set_add_string(set, site.function) ?: frame->function;
}

void source_lines_resolve_sites(struct sample_set *set)
{
    AUTO_FREE struct frame_facts *facts = frames_classify_all(set);
    AUTO_FREE bool *is_resolved = xcalloc(set->frame_count + 1, sizeof *is_resolved);
    struct symbol_resolver resolver = {};
    for (const struct thread_sample *sample = set->samples; sample < set->samples + set->sample_count; sample++) {
        uint32_t site = frames_find_site(set, facts, sample, false);
        if (site == NO_INDEX || is_resolved[site] || !set->frames[site].module || facts[site].owner != OWNER_USER)
            continue;
        is_resolved[site] = true;
        resolve_frame_line(set, &set->frames[site], &resolver);
    }
    symbols_clear_resolver(&resolver);
}
