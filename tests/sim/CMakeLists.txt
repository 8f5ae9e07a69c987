pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# world/ runs a whole cluster from a seed. Its objects are linked in directly, because the layers
# below it call its wrappers.
file(GLOB host_sources CONFIGURE_DEPENDS world/*.c)
add_library(sim_host OBJECT ${host_sources})
target_include_directories(sim_host PUBLIC .)
target_link_libraries(sim_host PUBLIC hermes_auxd hermes_combiner)
target_link_options(sim_host PUBLIC LINKER:--wrap=random_bytes,--wrap=cpu_random_mix
                    LINKER:--wrap=identity_verify)

# What the directed scenarios share.
add_library(sim_scene STATIC helpers/impostor.c helpers/packet.c helpers/scene.c helpers/stock.c)
target_link_libraries(sim_scene PUBLIC sim_host unit_support)

# random_runs/ is the seeded run. Its wrappers call the real rules unless a run asks for a weakness.
file(GLOB storm_sources CONFIGURE_DEPENDS random_runs/*.c)
list(FILTER storm_sources EXCLUDE REGEX "/main\\.c$")
add_library(sim_storm OBJECT ${storm_sources})
target_link_libraries(sim_storm PUBLIC sim_host)
target_link_options(sim_storm PUBLIC LINKER:--wrap=rule_quorum,--wrap=rule_adopts)

add_executable(sim random_runs/main.c)
target_link_libraries(sim PRIVATE sim_storm sim_host)
hermes_test(sim sim.seeds sim --count 100)
hermes_test(sim sim.slow_seeds sim --seed 100 --count 200)
set_tests_properties(sim.seeds sim.slow_seeds PROPERTIES TIMEOUT 600
                     ENVIRONMENT "ASAN_OPTIONS=abort_on_error=1;UBSAN_OPTIONS=abort_on_error=1")

# Each test_NAME.c is one cmocka program, which CTest knows as sim.NAME.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "" name ${program})
    add_executable(sim_${program} ${source})
    target_link_libraries(sim_${program} PRIVATE sim_scene sim_host PkgConfig::CMOCKA)
    hermes_test(sim sim.${name} sim_${program})
    set_tests_properties(sim.${name} PROPERTIES TIMEOUT 600)
endforeach()
target_link_libraries(sim_test_storm PRIVATE sim_storm)
