#include "profile/recorder.h"

#include "os/lock.h"
#include "os/replace_file.h"

#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

struct sm_recorder {
    sm_recorder *next;
    char folder[PATH_MAX]; /* Where a relative pattern started, with its slash; or "". */
    char pattern[PATH_MAX];
    size_t index_count;
    bool is_inherited; /* By fork. */
    sm_counters *counters;
    void *counters_by_key;
};

static void start_afresh_in_child(void *unused);

SM_STATIC_LOCK(recorders_lock, start_afresh_in_child)
static sm_recorder *recorders;

static sm_status expand(const sm_recorder *self, char path[PATH_MAX], sm_error *err)
{
    size_t length = (size_t)snprintf(path, PATH_MAX, "%s", self->folder);
    for (const char *at = self->pattern; *at; at++) {
        if (*at == '%' && at[1] != 'p' && at[1] != '%')
            return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                           "in a profile's path, %% must be followed by p, for the process ID, or "
                           "by another %%");
        if (*at == '%' && *++at == 'p')
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%d", getpid());
        else
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%c", *at);
        if (length >= PATH_MAX)
            return SM_FAIL(err, SM_ERR_LIMIT, 0, "a profile's path is too long");
    }
    return SM_OK;
}

/* A child that has scanned nothing must not replace its parent's file unasked. */
static sm_status write_locked(const sm_recorder *self, bool was_asked, sm_error *err)
{
    char path[PATH_MAX];
    SM_TRY(expand(self, path, err));
    sm_profile_writer writer = {0};
    bool has_frames = false;
    for (const sm_counters *counters = self->counters; counters; counters = counters->next)
        has_frames |= sm_counters_write(counters, &writer);
    bool is_wanted = was_asked || has_frames || !self->is_inherited;
    sm_status status = is_wanted ? sm_profile_writer_save(&writer, NULL, path, err) : SM_OK;
    sm_profile_writer_fini(&writer);
    return status;
}

/* Later than atexit's handlers and the program's own destructors, which may still collect. */
static __attribute__((destructor(101))) void write_at_exit(void)
{
    SM_HOLD(&recorders_lock);
    for (const sm_recorder *self = recorders; self; self = self->next) {
        if (self->index_count)
            write_locked(self, false, NULL);
    }
}

/* Or merging the two processes' files would count the parent's frames twice. */
static void start_afresh_in_child(void *unused)
{
    (void)unused;
    for (sm_recorder *self = recorders; self; self = self->next) {
        self->is_inherited = true;
        for (sm_counters *counters = self->counters; counters; counters = counters->next) {
            for (size_t i = 0; i < counters->capacity; i++) {
                if (atomic_load(&counters->table[i].frames))
                    atomic_store(&counters->table[i].frames, 0);
            }
        }
    }
}

static int by_key(const void *left, const void *right)
{
    const sm_counters *a = left;
    const sm_counters *b = right;
    int order = sm_compare_profile_keys(&a->module, &b->module);
    if (order || a->capacity != b->capacity)
        return order ? order : SM_COMPARE(a->capacity, b->capacity);
    return SM_COMPARE(a->addresses_hash, b->addresses_hash);
}

sm_status sm_recorder_give_counters(sm_recorder *self, const sm_counted_file *file,
                                    const sm_function_list *listed, const sm_safepoints *safepoints,
                                    sm_placed_counters *given, sm_error *err)
{
    SM_TRY(sm_counters_create(file, listed, safepoints, given, err));
    sm_counters *made = given->counters;

    SM_HOLD(&recorders_lock);
    sm_counters **found = tsearch(made, &self->counters_by_key, by_key);
    given->counters = found ? *found : NULL;
    if (found && *found == made) {
        made->next = self->counters;
        self->counters = made;
    } else {
        free(made);
    }
    return found ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status describe(sm_recorder *self, const char *pattern, sm_error *err)
{
    if (strlen(pattern) >= PATH_MAX)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "a profile's path is too long");
    memcpy(self->pattern, pattern, strlen(pattern));
    if (!sm_is_absolute_path(pattern)) {
        if (!getcwd(self->folder, PATH_MAX - 1))
            return SM_FAIL(err, SM_ERR_IO, 0, "no working folder for the profile: %s",
                           strerror(errno));
        self->folder[strlen(self->folder)] = '/';
    }
    /* At exit there is no one to tell. */
    char path[PATH_MAX];
    SM_TRY(expand(self, path, err));
    return sm_can_write_profile(path, err);
}

sm_status sm_recorder_open(const char *pattern, sm_recorder **out, sm_error *err)
{
    sm_recorder *made = calloc(1, sizeof *made);
    sm_status status = made ? describe(made, pattern, err) : SM_OUT_OF_MEMORY(err);
    if (status != SM_OK) {
        free(made);
        return status;
    }

    SM_HOLD(&recorders_lock);
    sm_recorder *self = recorders;
    while (self && (strcmp(self->folder, made->folder) != 0 || strcmp(self->pattern, pattern) != 0))
        self = self->next;
    if (self) {
        free(made);
    } else {
        made->next = recorders;
        self = recorders = made;
    }
    self->index_count++;
    *out = self;
    return SM_OK;
}

sm_status sm_recorder_write(sm_recorder *self, sm_error *err)
{
    SM_HOLD(&recorders_lock);
    return write_locked(self, true, err);
}

void sm_recorder_close(sm_recorder *self)
{
    SM_HOLD(&recorders_lock);
    self->index_count--;
    write_locked(self, false, NULL);
}
