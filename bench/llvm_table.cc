#include "llvm_table.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/Object/StackMapParser.h>
#include <unordered_map>
#include <vector>

namespace
{
using parser = llvm::StackMapParser<llvm::endianness::little>;

size_t count_records(const sm_blob *blobs, size_t count)
{
    size_t records = 0;
    for (size_t i = 0; i < count; i++)
        records += blobs[i].record_count;
    return records;
}

template <typename Add> void each_record(const sm_blob *blobs, size_t count, Add add)
{
    for (size_t i = 0; i < count; i++) {
        parser map({blobs[i].data, blobs[i].size});
        unsigned next = 0;
        for (const auto &function : map.functions()) {
            for (uint64_t left = function.getRecordCount(); left; left--) {
                auto record = map.getRecord(next++);
                add(function.getFunctionAddress() + record.getInstructionOffset(),
                    function.getStackSize(), record);
            }
        }
    }
}

void append_offsets(const parser::RecordAccessor &record, std::vector<int32_t> &offsets)
{
    for (unsigned i = 3 + record.getLocation(2).getSmallConstant(); i < record.getNumLocations();
         i += 2)
        offsets.push_back(record.getLocation(i).getOffset());
}
} // namespace

size_t fill_dense_map(const sm_blob *blobs, size_t count, void (*built)(void))
{
    struct frame {
        uint32_t size, first_offset;
    };
    llvm::DenseMap<uint64_t, frame> table(count_records(blobs, count));
    std::vector<int32_t> offsets;
    each_record(blobs, count, [&](uint64_t address, uint64_t size, const auto &record) {
        table[address] = {uint32_t(size), uint32_t(offsets.size())};
        append_offsets(record, offsets);
        offsets.push_back(INT32_MIN);
    });
    built();
    return table.size();
}

size_t fill_unordered_map(const sm_blob *blobs, size_t count, void (*built)(void))
{
    struct frame {
        uint64_t size;
        std::vector<int32_t> offsets;
    };
    std::unordered_map<uint64_t, frame> table(count_records(blobs, count));
    each_record(blobs, count, [&](uint64_t address, uint64_t size, const auto &record) {
        frame &made = table[address];
        made.size = size;
        made.offsets.reserve(record.getNumLocations() / 2 - 1);
        append_offsets(record, made.offsets);
    });
    built();
    return table.size();
}
