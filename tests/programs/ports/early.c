/* Scans from where Microsoft's compilers put a C++ initialiser, which is before MinGW's own. */
#include <stackmap.h>
#include <stdio.h>

static sm_error err = {.message = "scanned"};

static void scan(void)
{
    sm_index *index;
    sm_index_options options = {.size = sizeof options, .flags = SM_INDEX_MAP_COMES_LATER};
    if (sm_index_create(&options, &index, &err) == SM_OK && sm_index_sync(index, &err) == SM_OK)
        sm_scan(index, NULL, NULL, &err);
    puts(err.message);
}

static void (*const initialiser)(void) __attribute__((used, section(".CRT$XCU"))) = scan;

int main(void)
{
    return err.status;
}
