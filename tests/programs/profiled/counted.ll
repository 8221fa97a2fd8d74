; @recurse(n) puts n frames at its first call and one at its second. The third is never reached.
declare void @scan_once()

define void @recurse(%gc %p, i64 %n) #0 gc "statepoint-example" !dbg !3 {
  switch i64 %n, label %deeper [ i64 0, label %top  i64 -1, label %never ]
deeper:
  %less = sub i64 %n, 1
  call void @recurse(%gc %p, i64 %less), !dbg !DILocation(line: 11, scope: !3)
  %a = load volatile i8, %gc %p
  ret void
top:
  call void @opted_out(%gc %p), !dbg !DILocation(line: 12, scope: !3)
  ret void
never:
  call void @escape(ptr null), !dbg !DILocation(line: 13, scope: !3)
  ret void
}

define void @opted_out(%gc %p) #0 gc "statepoint-example" {
  call void @scan_once() "statepoint-id"="2882400001"
  %a = load volatile i8, %gc %p
  ret void
}

define void @unused() #0 gc "statepoint-example" {
  call void @escape(ptr null)
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "counted.lang", directory: "/source")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "recurse", file: !1, line: 10, type: !DISubroutineType(types: !{}), unit: !0)
