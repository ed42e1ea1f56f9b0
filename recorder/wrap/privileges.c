// A process may be unable to open the spool after these calls, so it first reserves space for its later counters.
#include "call.h"
#include "path.h"

#include <unistd.h>

constexpr size_t RESERVED_BYTES = 64 << 10;

static void reserve_spool_space()
{
    PRESERVE_ERRNO;
    struct recorder_thread *thread =
        !process_is_vfork_child() && call_ensure_recording() ? thread_begin_update() : nullptr;
    if (!thread)
        return;
    if (thread->log.end - thread->log.next < (ptrdiff_t)RESERVED_BYTES / 2)
        (void)log_reserve_bytes(&thread->log, RESERVED_BYTES);
    thread_end_update(thread);
}

static void prepare_user_change(uid_t effective_uid)
{
    if (effective_uid != (uid_t)-1 && effective_uid != (uid_t)RAW_SYSCALL(geteuid))
        reserve_spool_space();
}

WRAP(int, setuid, uid_t uid)
{
    prepare_user_change(uid);
    return NEXT(setuid)(uid);
}

WRAP(int, seteuid, uid_t effective_uid)
{
    prepare_user_change(effective_uid);
    return NEXT(seteuid)(effective_uid);
}

WRAP(int, setreuid, uid_t real_uid, uid_t effective_uid)
{
    prepare_user_change(effective_uid);
    return NEXT(setreuid)(real_uid, effective_uid);
}

WRAP(int, setresuid, uid_t real_uid, uid_t effective_uid, uid_t saved_uid)
{
    prepare_user_change(effective_uid);
    return NEXT(setresuid)(real_uid, effective_uid, saved_uid);
}

WRAP(int, chroot, const char *path)
{
    reserve_spool_space();
    int result = NEXT(chroot)(path);
    path_invalidate_cwd();
    return result;
}
