// Bridges (bridges.h) that call back from each part of an exception, as Microsoft's C++ runs it.
// It is linked with no start-up code.
using word = unsigned long long;
using managed_fn = word(void *, word);

static void throw_one()
{
    throw 1;
}

static void (*volatile fail)() = throw_one;

namespace
{

struct CallsOnTheWayOut {
    managed_fn *callee;
    void *object;
    word *number;

    ~CallsOnTheWayOut()
    {
        *number = callee(object, *number);
    }
};

} // namespace

extern "C" {

__declspec(dllexport) word through_catch_block(managed_fn *callee, void *object, word number)
{
    try {
        fail();
    } catch (int) {
        number = callee(object, number);
    }
    return number;
}

__declspec(dllexport) word through_destructor(managed_fn *callee, void *object, word number)
{
    try {
        CallsOnTheWayOut call = {callee, object, &number};
        fail();
    } catch (int) {
    }
    return number;
}

extern void *const type_info_table[1] asm("??_7type_info@@6B@") = {};

void __std_terminate()
{
    __builtin_trap();
}
}
