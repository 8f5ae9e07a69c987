# Tests named slow_* run only with -C Slow, so that the others stay within ten minutes.
function(hermes_test label name)
    set(when "")
    if(name MATCHES "\\.slow_")
        set(when CONFIGURATIONS Slow)
        set(label slow)
    endif()
    add_test(NAME ${name} ${when} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS ${label})
endfunction()

foreach(suite seed unit constant_time provider faults sim fuzz)
    add_subdirectory(${suite})
endforeach()
if("$ENV{CI}" STREQUAL "true" AND NOT HERMES_SANITIZE AND NOT TARGET constant-time)
    message(FATAL_ERROR "CI must test for constant time. Install valgrind.")
endif()

# In a unit test random_bytes follows the seed, unless the name says that it tests the real one.
target_link_libraries(unit_support PUBLIC test_seed)
get_directory_property(unit_programs DIRECTORY unit BUILDSYSTEM_TARGETS)
list(FILTER unit_programs INCLUDE REGEX "^test_")
add_subdirectory(emulated)
list(FILTER unit_programs EXCLUDE REGEX "random")
foreach(program IN LISTS unit_programs)
    target_link_options(${program} PRIVATE
                        LINKER:--wrap=random_bytes,--undefined=__wrap_random_bytes)
endforeach()

# The distribution's Python comes first, because its packages are what scripts/test installs.
if(NOT HERMES_PYTHON)
    find_program(python_on_path python3)
    foreach(candidate /usr/bin/python3 ${python_on_path})
        execute_process(COMMAND ${candidate} -c "import pytest, cryptography"
                        RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
        if(missing EQUAL 0)
            set(HERMES_PYTHON ${candidate} CACHE FILEPATH "A Python with pytest and cryptography")
            break()
        endif()
    endforeach()
endif()
if(NOT HERMES_PYTHON)
    message(FATAL_ERROR "The tests need a python3 with pytest and cryptography. "
                        "Install python3-pytest and python3-cryptography, or set HERMES_PYTHON.")
endif()

file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(path ${system_tests})
    get_filename_component(name ${path} NAME_WE)
    string(REGEX REPLACE "^test_" "system." name ${name})
    hermes_test(system ${name} ${HERMES_PYTHON} -B -m pytest ${path})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900
                                            ENVIRONMENT HERMES_BUILD=${PROJECT_BINARY_DIR})
    # These load hermes-pkcs11.so into Python itself, and ASan's runtime insists on coming first.
    if(name MATCHES "^system\\.cryptoki_" AND HERMES_SANITIZE MATCHES address)
        execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                        OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
        set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LD_PRELOAD=${runtime}
                     ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
    endif()
endforeach()
# scripts/test-long makes these many times longer.
set_tests_properties(system.flat_resources system.slow_ecdsa_tickets system.memory
                     PROPERTIES TIMEOUT 3600)

# All that the tests of the provider and of key import need, for builds that run only those.
add_custom_target(provider-tests)
add_dependencies(provider-tests hermes hermes-auxd hermes-dealer lying-auxd provider-hosts)
