; A price, with room for a discount that patchpoint.c writes in while the program runs.

declare void @llvm.experimental.patchpoint.void(i64, i32, ptr, i32, ...)

define i64 @price(i64 %count, i64 %each, i64 %postage) uwtable {
  %total = alloca i64
  %goods = mul i64 %count, %each
  store i64 %goods, ptr %total

  ; ID 7001, and 16 bytes that are all no-ops as there is no target. anyregcc puts the two
  ; arguments in registers of LLVM's choice, and the record says which.
  call anyregcc void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(
      i64 7001, i32 16, ptr null, i32 2, ptr %total, i64 %each)

  ; %postage is live across the patchpoint, so its register is a live-out.
  %discounted = load i64, ptr %total
  %due = add i64 %discounted, %postage
  ret i64 %due
}
