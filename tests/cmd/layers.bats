# The check of includes that `make lint` makes.
load ../helpers

@test "an include of a later layer is refused, however it is spelt" {
    mkdir -p src/{trace,stray}
    printf '#include %s\n' '"base/map.h"' '<sys/stat.h>' '"trace/record.h"' >src/trace/good.c
    "$ROOT/tools/check-layers" src/trace/good.c
    for header in '"d/tree.h"' '<d/tree.h>' '"../d/tree.h"'; do
        echo "#include $header" >src/trace/bad.def
        run -1 "$ROOT/tools/check-layers" src/trace/bad.def
        [[ $output == 'src/trace/bad.def:1: src/trace may not include '* ]]
    done
    cp src/trace/good.c src/stray
    run -1 "$ROOT/tools/check-layers" src/stray/good.c
}
