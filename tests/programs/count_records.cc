// A C++ user of both installed libraries: prints how many records an object file has.
#include <fstream>
#include <iostream>
#include <iterator>
#include <stackmap.h>
#include <stackmap/names.h>
#include <string>

int main(int, char **argv)
{
    std::ifstream file(argv[1], std::ios::binary);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    sm_object *object;
    sm_names *names;
    sm_index *index;
    sm_error err;
    if (sm_object_open(bytes.data(), bytes.size(), &object, &err) != SM_OK ||
        sm_names_open(object, nullptr, &names, &err) != SM_OK ||
        sm_index_create(nullptr, &index, &err) != SM_OK) {
        std::cerr << err.message << '\n';
        return 1;
    }
    const sm_object_info *info = sm_object_get_info(object);
    sm_parser parser;
    sm_blob blob;
    sm_parser_init(&parser, info->maps->data, info->maps->size, info->order);
    while (sm_parser_more(&parser) && sm_parser_next(&parser, &blob, &err) == SM_OK)
        std::cout << blob.record_count << '\n';
    sm_index_destroy(index);
    sm_names_close(names);
    sm_object_close(object);
}
