pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# host/ runs a whole cluster from a seed. Its objects are linked in directly, because the layers
# below it call its wrappers.
file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
add_library(sim_host OBJECT ${host_sources})
target_include_directories(sim_host PUBLIC .)
target_link_libraries(sim_host PUBLIC hermes_auxd)
target_link_options(sim_host PUBLIC LINKER:--wrap=random_bytes,--wrap=identity_verify)

# What the directed scenarios share.
add_library(sim_scene STATIC scene/scene.c)
target_link_libraries(sim_scene PUBLIC sim_host unit_support)

# Each test_NAME.c is one cmocka program, which CTest knows as sim.NAME.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "" name ${program})
    add_executable(sim_${program} ${source})
    target_link_libraries(sim_${program} PRIVATE sim_scene sim_host PkgConfig::CMOCKA)
    add_test(NAME sim.${name} COMMAND sim_${program})
    set_tests_properties(sim.${name} PROPERTIES LABELS sim TIMEOUT 600)
endforeach()
