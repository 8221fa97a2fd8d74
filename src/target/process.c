/*
 * A live process. PTRACE_SEIZE sends it no signal, and the kernel lets its threads go when we die,
 * so nothing here needs a handler.
 */
#include "arch/native.h"
#include "target/fault.h"
#include "target/snapshot.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_MS 2000

typedef struct proc_path {
    char text[96];
} proc_path;

static proc_path path_of(int id, const char *name)
{
    proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", id, name);
    return path;
}

/* The rest of a line of the thread's status, or "". */
static void read_status(int id, const char *key, char *value, size_t size)
{
    char line[256];
    FILE *status = fopen(path_of(id, "status").text, "re");
    value[0] = '\0';
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            const char *rest = line + strlen(key) + 1;
            snprintf(value, size, "%.*s", (int)strcspn(rest, "\n"), rest);
        }
    }
    if (status)
        fclose(status);
}

static bool has_ended(int id)
{
    char state[2];
    read_status(id, "State:", state, sizeof state);
    return strchr("ZX", state[0]);
}

static sm_status refuse_tracing(int id, int cause, sm_error *err)
{
    char tracer[16];
    read_status(id, "TracerPid:", tracer, sizeof tracer);
    if (cause == EPERM && tracer[0] && strcmp(tracer, "0") != 0)
        return SM_FAIL(
            err, SM_ERR_IO, 0,
            "process %s is tracing it already; detach that, or use `info gc-roots` there", tracer);
    if (cause == EPERM)
        return SM_FAIL(err, SM_ERR_IO, 0,
                       "no permission to trace it; that takes root, or its own user and a "
                       "kernel.yama.ptrace_scope of 0");
    return SM_FAIL(err, SM_ERR_IO, 0, "cannot trace it: %s", strerrordesc_np(cause));
}

static bool is_listed(const sm_snapshot *snapshot, size_t count, int id)
{
    for (size_t i = 0; i < count; i++) {
        if (snapshot->threads.items[i].shown.id == id)
            return true;
    }
    return false;
}

static sm_status seize(sm_snapshot *snapshot, int id, sm_error *err)
{
    if (!SM_RESERVE(&snapshot->threads, 1))
        return SM_OUT_OF_MEMORY(err);
    if (ptrace(PTRACE_SEIZE, id, NULL, NULL) != 0) {
        int cause = errno;
        return has_ended(id) ? SM_OK : refuse_tracing(id, cause, err);
    }
    ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
    snapshot->threads.items[snapshot->threads.count++] = (sm_thread){.shown.id = id};
    return SM_OK;
}

static sm_status seize_new_threads(sm_snapshot *snapshot, int pid, sm_error *err)
{
    DIR *tasks = pid > 0 ? opendir(path_of(pid, "task").text) : NULL;
    if (!tasks)
        return SM_FAIL(err, SM_ERR_IO, 0, "%s",
                       pid <= 0 || errno == ENOENT ? "no such process" : strerrordesc_np(errno));
    sm_status status = SM_OK;
    size_t known = snapshot->threads.count;
    for (struct dirent *task; status == SM_OK && (task = readdir(tasks));) {
        int id = (int)strtol(task->d_name, NULL, 10);
        if (id > 0 && !is_listed(snapshot, known, id))
            status = seize(snapshot, id, err);
    }
    closedir(tasks);
    return status;
}

/* Returns whether there is no more to wait for. WNOWAIT leaves a signal for our death to pass on.
 */
static bool has_settled(sm_thread *thread, int pid)
{
    int id = thread->shown.id;
    siginfo_t event = {0};
    if (waitid(P_PID, (id_t)id, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return errno != EINTR;
    if (event.si_pid && event.si_code == CLD_TRAPPED) {
        thread->is_stopped = true;
        thread->pending_signal = event.si_status >> 8 ? 0 : event.si_status;
    } else if (event.si_pid && id != pid) {
        waitid(P_PID, (id_t)id, &event, WEXITED | WNOHANG | __WALL);
    }
    return event.si_pid;
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A thread in an uninterruptible wait may never stop. Running ones can start others meanwhile. */
static sm_status stop_threads(sm_snapshot *snapshot, int pid, sm_error *err)
{
    for (size_t waited = 0;;) {
        sm_status status = seize_new_threads(snapshot, pid, err);
        bool found_more = waited < snapshot->threads.count;
        for (int64_t deadline = now_ms() + PATIENCE_MS; waited < snapshot->threads.count;
             waited++) {
            while (!has_settled(&snapshot->threads.items[waited], pid) && now_ms() < deadline)
                nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        }
        if (status != SM_OK || !found_more)
            return status;
    }
}

static sm_bytes register_set(int id, unsigned type, uint64_t *buffer, size_t size)
{
    struct iovec set = {buffer, size};
    bool is_read = ptrace(PTRACE_GETREGSET, id, (void *)(uintptr_t)type, &set) == 0;
    return (sm_bytes){(const uint8_t *)buffer, is_read ? set.iov_len : 0};
}

/* Drops the threads that have ended. */
static sm_status read_threads(sm_snapshot *snapshot, sm_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        const sm_thread *thread = &snapshot->threads.items[i];
        if (thread->is_stopped || !has_ended(thread->shown.id))
            snapshot->threads.items[kept++] = *thread;
    }
    snapshot->threads.count = kept;

    for (sm_thread *thread = snapshot->threads.items; kept--; thread++) {
        uint64_t buffer[128];
        int id = thread->shown.id;
        read_status(id, "Name:", thread->name, sizeof thread->name);
        sm_bytes set = register_set(id, NT_PRSTATUS, buffer, sizeof buffer);
        if (set.size && !sm_thread_take_registers(thread, snapshot->arch, set))
            return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "it is not a 64-bit process");
        if (thread->pending_signal && ptrace(PTRACE_GETSIGINFO, id, NULL, buffer) == 0)
            thread->shown.fault = sm_fault_from_info((const uint8_t *)buffer);
        sm_thread_take_vectors(thread, snapshot->arch,
                               register_set(id, NT_FPREGSET, buffer, sizeof buffer));
    }
    return snapshot->threads.count ? SM_OK : SM_FAIL(err, SM_ERR_IO, 0, "the process has ended");
}

static sm_status note_mapping(sm_snapshot *snapshot, int id, const char *program, char *line,
                              sm_error *err)
{
    sm_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    if (line[1] == 'r' && !sm_intervals_add(&snapshot->readable, mapping.start, mapping.end, 0))
        return SM_OUT_OF_MEMORY(err);
    mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    line[strcspn(line, "\n")] = '\0';
    mapping.path = line + strcspn(line, "/[");

    /* The kernel still has a file that was deleted, but shows only the program's to anyone. */
    char name[64];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping.start, mapping.end);
    proc_path kept = path_of(id, strcmp(mapping.path, program) == 0 ? "exe" : name);
    char *mark = strstr(line, " (deleted)");
    if (mark && access(kept.text, R_OK) == 0)
        mapping.file = kept.text;
    else if (mark)
        *mark = '\0'; /* The build ID will tell whether what is there now is the same. */
    return mapping.path[0] ? sm_snapshot_add_mapping(snapshot, mapping, err) : SM_OK;
}

static sm_status read_mappings(sm_snapshot *snapshot, int id, sm_error *err)
{
    char program[PATH_MAX] = "", line[PATH_MAX + 128];
    FILE *maps = fopen(path_of(id, "maps").text, "re");
    sm_status status = SM_OK;
    if (!maps || readlink(path_of(id, "exe").text, program, sizeof program - 1) < 0)
        status = SM_FAIL(err, SM_ERR_IO, 0, "cannot read its mappings: %s", strerrordesc_np(errno));
    while (status == SM_OK && fgets(line, sizeof line, maps))
        status = note_mapping(snapshot, id, program, line, err);
    if (maps)
        fclose(maps);
    return status;
}

/* Paths are given from our root if we can reach them, and otherwise from the process's own. */
static bool has_our_mounts(int id)
{
    char ours[64] = "", theirs[64] = "";
    return readlink("/proc/self/ns/mnt", ours, sizeof ours - 1) < 0 ||
           readlink(path_of(id, "ns/mnt").text, theirs, sizeof theirs - 1) < 0 ||
           strcmp(ours, theirs) == 0;
}

static bool read_memory(uint64_t address, void *out, size_t size, void *data)
{
    int fd = ((const sm_snapshot *)data)->memory_fd;
    return TEMP_FAILURE_RETRY(pread(fd, out, size, (off_t)address)) == (ssize_t)size;
}

static void release(sm_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        sm_thread *thread = &snapshot->threads.items[i];
        if (!thread->is_stopped)
            has_settled(thread, thread->shown.id);
        ptrace(PTRACE_DETACH, thread->shown.id, NULL, (void *)(uintptr_t)thread->pending_signal);
    }
    if (snapshot->memory_fd >= 0)
        close(snapshot->memory_fd);
}

static sm_status attach(sm_snapshot *snapshot, const void *pid, sm_error *err)
{
    snapshot->arch = SM_NATIVE_ARCH;
    snapshot->memory = (sm_memory){read_memory, snapshot};
    snapshot->memory_fd = -1;
    snapshot->release = release;
    SM_TRY(stop_threads(snapshot, *(const int *)pid, err));
    SM_TRY(read_threads(snapshot, err));

    /* A main thread that has ended has no memory of its own to show. */
    int id = snapshot->threads.items[0].shown.id;
    snapshot->memory_fd = open(path_of(id, "mem").text, O_RDONLY | O_CLOEXEC);
    if (snapshot->memory_fd < 0)
        return SM_FAIL(err, SM_ERR_IO, 0, "cannot read its memory: %s", strerrordesc_np(errno));
    if (!has_our_mounts(id) && !(snapshot->root = strdup(path_of(id, "root").text)))
        return SM_OUT_OF_MEMORY(err);
    return read_mappings(snapshot, id, err);
}

sm_status sm_snapshot_attach(int pid, sm_snapshot **out, sm_error *err)
{
    return sm_snapshot_create(attach, &pid, out, err);
}
