; A server that holds on to a large object by accident, as a compiler would emit it for:
;
;   1  fn serve() {
;   2      let config = load_config()      // 80 KB
;   3      let port = &config.port
;   4      while wait_for_request() {
;   5          answer(*port)
;   6      }
;   7  }

declare ptr addrspace(1) @load_config()
declare i1 @wait_for_request()
declare void @answer(i64)

define void @serve() uwtable gc "statepoint-example" !dbg !3 {
entry:
  %config = call ptr addrspace(1) @load_config(), !dbg !DILocation(line: 2, scope: !3)
  %port = getelementptr i64, ptr addrspace(1) %config, i64 2
  br label %wait

wait:
  %more = call i1 @wait_for_request(), !dbg !DILocation(line: 4, scope: !3)
  br i1 %more, label %reply, label %done

reply:
  %number = load i64, ptr addrspace(1) %port
  call void @answer(i64 %number), !dbg !DILocation(line: 5, scope: !3)
  br label %wait

done:
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "server.lang", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "serve", file: !1, line: 1, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
