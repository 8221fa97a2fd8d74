; An odd number of saved registers leaves a gap, where LLVM puts a slot. With SVE objects below it,
; the offset that LLVM gives is too small.
; RESULT: 42
; ONLY: aarch64
; NOT: apple: its CPUs lack SVE
define i64 @run() #0 "target-features"="+sve" "frame-pointer"="all" gc "statepoint-example" {
  %vector = alloca <vscale x 4 x i32>
  call void @escape(ptr %vector) "gc-leaf-function"
  %box = call %gc @box(i64 42)
  call void asm sideeffect "",
      "~{x19},~{x20},~{x21},~{x22},~{x23},~{x24},~{x25},~{x26},~{x27},~{x28},~{d8}"()
      "gc-leaf-function"
  call void @gc_collect()
  %number = load i64, %gc %box
  ret i64 %number
}
