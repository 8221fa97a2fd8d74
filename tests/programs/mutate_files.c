/* Opens seeded truncations and mutations of each file. Prints how many opened, of how many. */
#include <stackmap/inspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 4000
#define LARGEST_FILE (1 << 20)

static bool read_object(const sm_member *member)
{
    sm_object *object;
    sm_error err;
    if (sm_object_open(member->data, member->size, &object, &err) != SM_OK)
        return false;
    const sm_object_info *info = sm_object_get_info(object);
    for (size_t i = 0; i < info->map_count; i++) {
        sm_parser parser;
        sm_blob blob;
        sm_parser_init(&parser, info->maps[i].data, info->maps[i].size, info->order);
        while (sm_parser_next(&parser, &blob, &err) == SM_OK)
            continue;
    }
    sm_object_close(object);
    return true;
}

static bool read_file(const char *bytes, size_t size)
{
    sm_file *file;
    if (sm_file_open(bytes, size, &file, NULL) != SM_OK)
        return false;
    size_t count;
    const sm_member *members = sm_file_get_members(file, &count);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok &= read_object(&members[i]);
    sm_file_close(file);
    return ok;
}

int main(int argc, char **argv)
{
    static char original[LARGEST_FILE];
    unsigned seed = 1;
    size_t opened = 0;
    for (int i = 1; i < argc; i++) {
        FILE *in = fopen(argv[i], "rb");
        size_t whole = in ? fread(original, 1, sizeof original, in) : 0;
        if (!in || fclose(in) != 0 || !whole)
            return EXIT_FAILURE;
        for (int round = 0; round < ROUNDS; round++) {
            size_t size = round % 4 ? whole : 1 + (size_t)rand_r(&seed) % whole;
            char *copy = memcpy(malloc(size), original, size);
            for (int change = 0; change < round % 8; change++)
                copy[(size_t)rand_r(&seed) % (change % 2 && size > 512 ? 512 : size)] =
                    (char)(change % 3 ? rand_r(&seed) : -1);
            opened += read_file(copy, size);
            free(copy);
        }
    }
    printf("%zu %d\n", opened, (argc - 1) * ROUNDS);
    return EXIT_SUCCESS;
}
