; The managed side of the bugs that bugs.c plants. Its lines are those of an imagined bugs.lang.
declare %gc @new_box(i64)
declare void @collect()
declare void @park()
@spinning = external global i32

define i64 @skipped_root() #0 gc "statepoint-example" !dbg !10 {
  %box = call %gc @new_box(i64 1), !dbg !DILocation(line: 11, scope: !10)
  call void @collect(), !dbg !DILocation(line: 12, scope: !10)
  %field = getelementptr i64, %gc %box, i64 2
  %v = load volatile i64, %gc %field, !dbg !DILocation(line: 13, scope: !10)
  ret i64 %v
}

define i64 @hidden_pointer() #0 gc "statepoint-example" !dbg !20 {
  %cell = alloca i64
  %box = call %gc @new_box(i64 1), !dbg !DILocation(line: 21, scope: !20)
  %address = ptrtoint %gc %box to i64
  store volatile i64 %address, ptr %cell
  call void @collect(), !dbg !DILocation(line: 22, scope: !20)
  %again = load volatile i64, ptr %cell
  %back = inttoptr i64 %again to %gc
  %v = load volatile i64, %gc %back, !dbg !DILocation(line: 23, scope: !20)
  ret i64 %v
}

define i64 @leaking_fiber() #0 gc "statepoint-example" !dbg !30 {
  %box = call %gc @new_box(i64 1), !dbg !DILocation(line: 31, scope: !30)
  call void @park(), !dbg !DILocation(line: 32, scope: !30)
  %v = load volatile i64, %gc %box, !dbg !DILocation(line: 33, scope: !30)
  ret i64 %v
}

define i64 @never_polls() #0 gc "statepoint-example" !dbg !40 {
  %box = call %gc @new_box(i64 1), !dbg !DILocation(line: 41, scope: !40)
  br label %loop, !dbg !DILocation(line: 41, scope: !40)
loop:
  store volatile i32 1, ptr @spinning, !dbg !DILocation(line: 42, scope: !40)
  br label %loop, !dbg !DILocation(line: 42, scope: !40)
}

define i64 @overflow(%gc %p) #0 gc "statepoint-example" !dbg !50 {
  %r = call i64 @overflow_too(%gc %p), !dbg !DILocation(line: 51, scope: !50)
  %v = load volatile i64, %gc %p, !dbg !DILocation(line: 52, scope: !50)
  ret i64 %v
}

define i64 @overflow_too(%gc %p) #0 gc "statepoint-example" !dbg !60 {
  %r = call i64 @overflow(%gc %p), !dbg !DILocation(line: 61, scope: !60)
  ret i64 %r
}

define i64 @read_field(%gc %box, i64 %index) #0 gc "statepoint-example" !dbg !70 {
  %field = getelementptr i64, %gc %box, i64 %index
  %n = call i64 @read_in_c(%gc %field), !dbg !DILocation(line: 71, scope: !70)
  %v = load volatile i64, %gc %box, !dbg !DILocation(line: 72, scope: !70)
  ret i64 %v
}

declare i64 @read_in_c(%gc)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "bugs.lang", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "skipped_root", file: !1, line: 10, type: !3, unit: !0)
!20 = distinct !DISubprogram(name: "hidden_pointer", file: !1, line: 20, type: !3, unit: !0)
!30 = distinct !DISubprogram(name: "leaking_fiber", file: !1, line: 30, type: !3, unit: !0)
!40 = distinct !DISubprogram(name: "never_polls", file: !1, line: 40, type: !3, unit: !0)
!50 = distinct !DISubprogram(name: "overflow", file: !1, line: 50, type: !3, unit: !0)
!60 = distinct !DISubprogram(name: "overflow_too", file: !1, line: 60, type: !3, unit: !0)
!70 = distinct !DISubprogram(name: "read_field", file: !1, line: 70, type: !3, unit: !0)
