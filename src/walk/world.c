/*
 * A thread parks and unparks without the lock. It writes its own state and then reads the flag,
 * and a stop writes the flag and then reads the states, so at least one of them sees the other.
 * Those writes are exchanges, which stay ordered before the reads under an emulator too.
 */
#include "base/error.h"

#include <pthread.h>
#include <stackmap/world.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

typedef struct mutator {
    sm_world *world;
    void *data;
    sm_context *context; /* Changes only while the thread is running. */
    _Atomic bool parked;
    unsigned open_regions; /* Each still uses this struct when it ends, so a detach waits. */
    bool detach_wanted;
    LIST_ENTRY(mutator) link;
} mutator;

struct sm_world {
    _Atomic uint32_t *flag;
    _Atomic uint32_t own_flag;
    pthread_key_t key;

    pthread_mutex_t lock;
    pthread_cond_t parking;  /* The stopping thread waits on this. */
    pthread_cond_t resuming; /* All others wait on this. */
    LIST_HEAD(, mutator) mutators;
    unsigned held_up;     /* Threads waiting to run. The next stop lets them go first. */
    _Atomic bool stopped; /* The list and the contexts hold still. */
    pthread_t stopper;
};

/* A wait is a cancellation point, and being cancelled there would strand the lock. */
static void wait_on(sm_world *world, pthread_cond_t *condition)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_cond_wait(condition, &world->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* With the lock held. */
static void sit_out_stop(sm_world *world)
{
    world->held_up++;
    while (*world->flag)
        wait_on(world, &world->resuming);
    if (--world->held_up == 0)
        pthread_cond_broadcast(&world->resuming);
}

static void park(mutator *self, sm_context *context)
{
    sm_world *world = self->world;
    self->context = context;
    atomic_exchange(&self->parked, true);
    if (*world->flag) {
        pthread_mutex_lock(&world->lock);
        pthread_cond_signal(&world->parking);
        pthread_mutex_unlock(&world->lock);
    }
}

static void unpark(mutator *self)
{
    sm_world *world = self->world;
    atomic_exchange(&self->parked, false);
    if (!*world->flag)
        return;
    pthread_mutex_lock(&world->lock);
    self->parked = true;
    pthread_cond_signal(&world->parking);
    sit_out_stop(world);
    self->parked = false;
    pthread_mutex_unlock(&world->lock);
}

/* The thread may be parked, if it exits through code that runs no clean-ups. */
static void remove_mutator(void *data)
{
    mutator *self = data;
    sm_world *world = self->world;
    pthread_mutex_lock(&world->lock);
    if (world->stopped)
        sit_out_stop(world);
    LIST_REMOVE(self, link);
    pthread_cond_signal(&world->parking);
    pthread_mutex_unlock(&world->lock);
    free(self);
}

sm_status sm_world_create(uint32_t *flag, sm_world **out, sm_error *err)
{
    *out = NULL;
    sm_world *world = calloc(1, sizeof *world);
    if (!world)
        return SM_OUT_OF_MEMORY(err);
    if (pthread_key_create(&world->key, remove_mutator) != 0) {
        free(world);
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "the process has no thread-specific key left");
    }
    world->flag = flag ? (_Atomic uint32_t *)flag : &world->own_flag;
    *world->flag = 0;
    pthread_mutex_init(&world->lock, NULL);
    pthread_cond_init(&world->parking, NULL);
    pthread_cond_init(&world->resuming, NULL);
    *out = world;
    return SM_OK;
}

void sm_world_destroy(sm_world *world)
{
    if (!world)
        return;
    sm_world_detach(world);
    pthread_key_delete(world->key);
    pthread_mutex_destroy(&world->lock);
    pthread_cond_destroy(&world->parking);
    pthread_cond_destroy(&world->resuming);
    free(world);
}

static bool is_stopper(sm_world *world)
{
    if (!world->stopped)
        return false;
    pthread_mutex_lock(&world->lock);
    bool is = world->stopped && pthread_equal(world->stopper, pthread_self());
    pthread_mutex_unlock(&world->lock);
    return is;
}

sm_status sm_world_attach(sm_world *world, void *thread_data, sm_error *err)
{
    mutator *self = pthread_getspecific(world->key);
    if (self && self->detach_wanted) {
        self->detach_wanted = false;
        self->data = thread_data;
        return SM_OK;
    }
    if (self || is_stopper(world))
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "this thread is attached already, or has stopped the world");
    self = calloc(1, sizeof *self);
    if (!self || pthread_setspecific(world->key, self) != 0) {
        free(self);
        return SM_OUT_OF_MEMORY(err);
    }
    self->world = world;
    self->data = thread_data;
    pthread_mutex_lock(&world->lock);
    sit_out_stop(world);
    LIST_INSERT_HEAD(&world->mutators, self, link);
    pthread_mutex_unlock(&world->lock);
    return SM_OK;
}

void sm_world_detach(sm_world *world)
{
    mutator *self = pthread_getspecific(world->key);
    if (!self)
        return;
    self->detach_wanted = true;
    if (self->open_regions)
        return;
    pthread_setspecific(world->key, NULL);
    remove_mutator(self);
}

typedef struct region {
    mutator *self;
    sm_context *context;
    void (*fn)(void *data);
    void *data;
} region;

/* Clean-ups, so that they run when an exception or a cancellation passes too. */

static void leave_blocked(const region *blocked)
{
    mutator *self = blocked->self;
    unpark(self);
    if (--self->open_regions == 0 && self->detach_wanted)
        sm_world_detach(self->world);
}

static void leave_unblocked(const region *unblocked)
{
    park(unblocked->self, unblocked->context);
}

static void run_blocked(sm_context *context, void *data)
{
    __attribute__((cleanup(leave_blocked))) region blocked = *(region *)data;
    blocked.self->open_regions++;
    park(blocked.self, context);
    blocked.fn(blocked.data);
}

void sm_world_block(sm_world *world, void (*fn)(void *data), void *data)
{
    mutator *self = pthread_getspecific(world->key);
    if (self && !self->parked)
        sm_park(run_blocked, &(region){self, NULL, fn, data});
    else
        fn(data);
}

void sm_world_unblock(sm_world *world, void (*fn)(void *data), void *data)
{
    mutator *self = pthread_getspecific(world->key);
    if (!self || !self->parked || is_stopper(world)) {
        fn(data);
        return;
    }
    __attribute__((cleanup(leave_unblocked))) region unblocked = {self, self->context, fn, data};
    unpark(self);
    unblocked.fn(unblocked.data);
}

static void do_nothing(void *data)
{
    (void)data;
}

void sm_world_poll(sm_world *world)
{
    if (atomic_load_explicit(world->flag, memory_order_relaxed))
        sm_world_block(world, do_nothing, NULL);
}

static bool any_running(const sm_world *world)
{
    const mutator *other;
    LIST_FOREACH (other, &world->mutators, link) {
        if (!other->parked)
            return true;
    }
    return false;
}

typedef struct stop_request {
    sm_world *world;
    void (*fn)(void *data);
    void *data;
} stop_request;

static void run_stop(void *data)
{
    const stop_request *request = data;
    sm_world *world = request->world;
    pthread_mutex_lock(&world->lock);
    while (*world->flag || world->held_up)
        wait_on(world, &world->resuming);
    atomic_exchange(world->flag, 1);
    while (any_running(world))
        wait_on(world, &world->parking);
    world->stopper = pthread_self();
    world->stopped = true;
    pthread_mutex_unlock(&world->lock);

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    request->fn(request->data);

    pthread_mutex_lock(&world->lock);
    world->stopped = false;
    *world->flag = 0;
    pthread_cond_broadcast(&world->resuming);
    pthread_mutex_unlock(&world->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* The stopper has run more code since it parked, finalisers perhaps, whose frames count too. */
static void run_nested_stop(sm_context *context, void *data)
{
    const stop_request *request = data;
    mutator *self = pthread_getspecific(request->world->key);
    sm_context *outer = self ? self->context : NULL;
    if (self)
        self->context = context;
    request->fn(request->data);
    if (self)
        self->context = outer;
}

void sm_world_stop(sm_world *world, void (*fn)(void *data), void *data)
{
    if (is_stopper(world))
        sm_park(run_nested_stop, &(stop_request){world, fn, data});
    else
        sm_world_block(world, run_stop, &(stop_request){world, fn, data});
}

sm_status sm_world_each_thread(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err)
{
    if (!world->stopped)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "threads can be seen only inside sm_world_stop");
    const mutator *each;
    LIST_FOREACH (each, &world->mutators, link)
        fn(each->context, each->data, data);
    return SM_OK;
}

typedef struct world_scan {
    sm_index *index;
    sm_visit_fn *visit;
    void *data;
    sm_error *err;
    sm_status status;
} world_scan;

static void scan_thread(sm_context *context, void *thread_data, void *data)
{
    (void)thread_data;
    world_scan *scan = data;
    if (scan->status == SM_OK)
        scan->status = sm_scan_context(scan->index, context, scan->visit, scan->data, scan->err);
}

sm_status sm_world_scan(sm_world *world, sm_index *index, sm_visit_fn *visit, void *data,
                        sm_error *err)
{
    world_scan scan = {index, visit, data, err, SM_OK};
    SM_TRY(sm_world_each_thread(world, scan_thread, &scan, err));
    return scan.status;
}
