; @NAME keeps a base, a derived pointer and a stack object while it calls the plan's next level. It
; refers to nothing outside itself, so a copy runs anywhere. It leaves %dead in its frame.
define i64 @NAME(%gc %plan, i64 %level) #0 gc "statepoint-example" !dbg !3 {
  %next = load ptr, %gc %plan
  %dead.at = getelementptr %gc, %gc %plan, i64 1
  %dead = load volatile %gc, %gc %dead.at
  %left = alloca i64
  %cell = alloca %gc
  call void @llvm.dbg.declare(metadata ptr %cell, metadata !9, metadata !DIExpression()), !dbg !7
  %dead.bits = ptrtoint %gc %dead to i64
  store volatile i64 %dead.bits, ptr %left
  %kept.at = getelementptr %gc, %gc %plan, i64 %level
  %kept = load volatile %gc, %gc %kept.at
  call void @llvm.dbg.value(metadata %gc %kept, metadata !5, metadata !DIExpression()), !dbg !7
  %field = getelementptr i8, %gc %kept, i64 %level
  %deeper = add i64 %level, 1
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(i64 (%gc, i64)) %next, i32 2, i32 0, %gc %plan, i64 %deeper, i32 0, i32 0) [ "deopt"(i64 -42, i64 %level), "gc-live"(%gc %kept, %gc %field, ptr %cell) ], !dbg !7
  %r = call i64 @llvm.experimental.gc.result.i64(token %t)
  %kept.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %field.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 1)
  %a = load volatile i8, %gc %kept.r, !dbg !8
  %b = load volatile i8, %gc %field.r, !dbg !8
  ret i64 %r, !dbg !8
}

; Never at a safepoint, though it has one.
define i64 @NAME.spin(%gc %plan, i64 %level) #0 gc "statepoint-example" {
entry:
  %next = load ptr, %gc %plan
  %flag = call i64 %next(%gc %plan, i64 0)
  %spinning = inttoptr i64 %flag to ptr
  br label %spin
spin:
  store volatile i32 1, ptr %spinning
  br label %spin
}

declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.value(metadata, metadata, metadata)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "NAME.lang", directory: "/source")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "NAME", file: !1, line: 10, type: !4, unit: !0, spFlags: DISPFlagDefinition | DISPFlagOptimized)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "kept", scope: !3, file: !1, line: 11, type: !6)
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64)
!7 = !DILocation(line: 12, column: 3, scope: !3)
!8 = !DILocation(line: 13, column: 3, scope: !3)
!9 = !DILocalVariable(name: "cell", scope: !3, file: !1, line: 11, type: !6)
