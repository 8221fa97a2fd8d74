/* An index stays usable when threads that were using it are cancelled, or lost in a fork. */
#include "support/fake_stack.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define CODE 0x7400000000

static sm_index *the_index;
static fake_program program;
static fake_stack stack;
static fake_code passing_code;
static sem_t is_inside;

static void set_up_with(sm_index_options options)
{
    the_index = new_index(options);
    fake_program_init(&program, 0, 10);
    fake_stack_init(&stack, &program, 1, 2000);
    ASSERT_OK(add_fake_code(the_index, &program.code, NULL));
    for (uint64_t i = 0; i < 100; i++)
        fake_function(&passing_code, CODE + i * 64, 32, RECORDS(STATEPOINT(4, NO_DEOPT)));
    sem_init(&is_inside, 0, 0);
    alarm(60);
}

static bool can_be_changed_without_growing(void)
{
    size_t settled = 0;
    for (int round = 0; round < 100; round++) {
        sm_module *module;
        if (sm_index_sync(the_index, NULL) != SM_OK ||
            add_fake_code(the_index, &passing_code, &module) != SM_OK)
            return false;
        sm_index_remove(the_index, module);
        settled = round == 10 ? stats_of(the_index).bytes : settled;
    }
    return stats_of(the_index).bytes < 2 * settled;
}

static void linger(void)
{
#ifdef __SANITIZE_ADDRESS__
    /* The sanitizer does not see a cancellation unwind, and would keep the frames' red zones. */
    __asan_handle_no_return();
#endif
    sem_post(&is_inside);
    for (;;)
        pause();
}

static void linger_in_visitor(void **const *slots, size_t count, void *data)
{
    (void)slots, (void)count, (void)data;
    linger();
}

static bool linger_in_vet(uintptr_t return_address, void *lingers)
{
    if (*(bool *)lingers)
        linger();
    return return_address;
}

static void *scan_and_linger(void *unused)
{
    sm_scan_context(the_index, stack.context, linger_in_visitor, NULL, NULL);
    return unused;
}

static pthread_t start_lingering(void *(*body)(void *))
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, body, NULL) == 0);
    sem_wait(&is_inside);
    return thread;
}

static bool vet_lingers = true;

START_TEST(a_scan_may_be_cancelled_in_a_callback)
{
    set_up_with((sm_index_options){.vet_foreign = _i ? linger_in_vet : NULL, .data = &vet_lingers});
    pthread_t thread = start_lingering(scan_and_linger);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    ck_assert(can_be_changed_without_growing());
}
END_TEST

static void *trace_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    sm_scan_context(the_index, stack.context, NULL, NULL, NULL);
    return unused;
}

START_TEST(a_cancelled_trace_leaves_standard_error_free)
{
    set_up_with((sm_index_options){.flags = SM_INDEX_TRACE});
    EXPECT(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) == STDERR_FILENO);
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, trace_while_cancelled, NULL) == 0);
    pthread_join(thread, NULL);
    ck_assert_int_eq(ftrylockfile(stderr), 0);
    funlockfile(stderr);
    ck_assert(can_be_changed_without_growing());
}
END_TEST

static sm_record_class reach_cancellation_point(const sm_record *record, void *data)
{
    (void)record, (void)data;
    pthread_testcancel();
    return SM_RECORD_UNDECIDED;
}

static void *add_while_cancelled(void *module)
{
    pthread_cancel(pthread_self());
    add_fake_code(the_index, &passing_code, module);
    return NULL;
}

START_TEST(an_add_is_not_cancelled_half_way)
{
    set_up_with((sm_index_options){.classify = reach_cancellation_point});
    pthread_t thread;
    sm_module *module = NULL;
    EXPECT(pthread_create(&thread, NULL, add_while_cancelled, &module) == 0);
    pthread_join(thread, NULL);
    ck_assert_ptr_nonnull(module);
    sm_index_remove(the_index, module);
    ck_assert(can_be_changed_without_growing());
}
END_TEST

static _Thread_local bool is_slow;

static sm_record_class dawdle_with_the_lock(const sm_record *record, void *data)
{
    (void)record, (void)data;
    if (is_slow) {
        is_slow = false;
        sem_post(&is_inside);
        usleep(100000);
    }
    return SM_RECORD_UNDECIDED;
}

static void *add_slowly(void *unused)
{
    fake_code code = {0};
    fake_function(&code, CODE - 64, 32, RECORDS(STATEPOINT(4, NO_DEOPT)));
    is_slow = true;
    EXPECT(add_fake_code(the_index, &code, NULL) == SM_OK);
    fake_code_fini(&code);
    return unused;
}

START_TEST(a_child_forked_beside_a_scan_and_an_add_goes_on)
{
    set_up_with((sm_index_options){
        .classify = dawdle_with_the_lock, .vet_foreign = linger_in_vet, .data = &vet_lingers});
    pthread_t scanner = start_lingering(scan_and_linger);
    pthread_t adder = start_lingering(add_slowly);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        vet_lingers = false;
        _exit(!can_be_changed_without_growing() ||
              !sm_index_lookup(the_index, CODE - 60, &(sm_safepoint){0}) ||
              sm_scan_context(the_index, stack.context, NULL, NULL, NULL) != SM_OK);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    pthread_cancel(scanner);
    pthread_join(scanner, NULL);
    pthread_join(adder, NULL);
}
END_TEST

TEST_FILE("abandon")
{
    tcase_add_loop_test(tests, a_scan_may_be_cancelled_in_a_callback, 0, 2);
    tcase_add_test(tests, a_cancelled_trace_leaves_standard_error_free);
    tcase_add_test(tests, an_add_is_not_cancelled_half_way);
    tcase_add_test(tests, a_child_forked_beside_a_scan_and_an_add_goes_on);
}
