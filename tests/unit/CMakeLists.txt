# Each test_NAME.c is one cmocka program, which CTest knows as unit.NAME.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB helpers CONFIGURE_DEPENDS support/*.c)
add_library(unit_support STATIC ${helpers})
target_include_directories(unit_support PUBLIC .)
target_link_libraries(unit_support PUBLIC hermes_node hermes_survey hermes_combiner PkgConfig::CMOCKA)

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
# Single steps need x86's trap flag, and a signal handler without a sanitizer in it.
if(HERMES_SANITIZE OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(FILTER programs EXCLUDE REGEX "/test_modexp_trace\\.c$")
endif()
foreach(source IN LISTS programs)
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "unit." name ${program})
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE unit_support)
    add_test(NAME ${name} COMMAND ${program})
    set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
endforeach()
target_link_libraries(test_admission PRIVATE hermes_auxd)
target_link_libraries(test_fair_queue PRIVATE hermes_auxd)
target_link_libraries(test_attached PRIVATE hermes_auxd)
target_link_libraries(test_queue PRIVATE hermes_auxd)
target_link_libraries(test_ration PRIVATE hermes_auxd)
target_link_libraries(test_link_limits PRIVATE hermes_auxd)
target_link_options(test_curve PRIVATE LINKER:--wrap=EC_GROUP_new_by_curve_name_ex)
target_link_options(test_attached PRIVATE LINKER:--wrap=keyring_names_pin)
target_link_options(test_fair_queue PRIVATE LINKER:--wrap=clock_monotonic,--wrap=node_keyring)

# The system tests run it, since they know where the public test data is.
add_executable(frost-vector frost_vector.c)
target_link_libraries(frost-vector PRIVATE hermes_crypto)
