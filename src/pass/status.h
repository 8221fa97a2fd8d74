/* Between LLVM's errors and the library's. */
#ifndef SM_PASS_STATUS_H
#define SM_PASS_STATUS_H

#include <stackmap/llvm.h>

#include <llvm-c/Core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Error.h>

namespace stackmap
{

/* The status travels as the error's code. */
inline llvm::Error failure(sm_status status, const llvm::Twine &message)
{
    return llvm::make_error<llvm::StringError>(message,
                                               std::error_code(status, std::generic_category()));
}

/* A message is one line of text, whatever the names in it. */
inline sm_status report(llvm::Error error, sm_error *err)
{
    sm_status status = SM_OK;
    llvm::handleAllErrors(std::move(error), [&](const llvm::StringError &cause) {
        status = static_cast<sm_status>(cause.convertToErrorCode().value());
        if (!err)
            return;
        *err = {status, 0, ""};
        cause.getMessage().copy(err->message, sizeof err->message - 1);
        for (char *at = err->message; *at; at++)
            *at = llvm::isPrint(*at) ? *at : llvm::isSpace(*at) ? ' ' : '?';
    });
    return status;
}

} // namespace stackmap

#endif
