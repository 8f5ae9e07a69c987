# Each fuzz_NAME.c is one target. scripts/fuzz links it with libFuzzer. Any other build links it
# with replay.c, and CTest knows it as fuzz.NAME.
add_library(fuzz_support STATIC edits.c support.c)
target_link_libraries(fuzz_support PUBLIC sim_host)

add_custom_target(fuzzers)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "^fuzz_" "" name ${program})
    if(HERMES_SANITIZE MATCHES "fuzzer")
        add_executable(${program} ${source} libfuzzer.c)
        target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    else()
        add_executable(${program} ${source} replay.c)
        file(GLOB findings CONFIGURE_DEPENDS corpus/${name}-*)
        add_test(NAME fuzz.${name} COMMAND ${program} ${findings})
        set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 600)
    endif()
    target_link_libraries(${program} PRIVATE fuzz_support sim_host hermes_dealer)
    add_dependencies(fuzzers ${program})
endforeach()

target_link_libraries(fuzz_import PRIVATE test_seed)
