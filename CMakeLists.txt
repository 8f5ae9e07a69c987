cmake_minimum_required(VERSION 3.18)
project(hermes VERSION 0.2.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(HERMES_TESTS "Build the tests (needs cmocka and pytest)" OFF)
option(HERMES_WERROR "Treat warnings as errors" OFF)
set(HERMES_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(CheckCCompilerFlag)
include(CheckPIESupported)
include(GNUInstallDirs)
check_pie_supported()

find_package(OpenSSL 3.0 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmp)
pkg_check_modules(CARES REQUIRED IMPORTED_TARGET libcares>=1.16)
pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent_core libevent_extra)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.4)
pkg_check_modules(P11_KIT REQUIRED p11-kit-1>=0.23.15) # only for its header

add_compile_definitions(_GNU_SOURCE OPENSSL_API_COMPAT=30000 OPENSSL_NO_DEPRECATED
                        HERMES_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef
                    -Wstrict-prototypes -Wmissing-prototypes -fstack-protector-strong
                    -ffunction-sections -fdata-sections
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
# --gc-sections keeps the arithmetic on shares out of hermes.so.
# Binding at load time also keeps the lazy resolver from spilling secret registers to the stack.
add_link_options(LINKER:-z,relro,-z,now,--gc-sections)
if(HERMES_WERROR)
    add_compile_options(-Werror)
endif()
if(HERMES_SANITIZE)
    add_compile_options(-fsanitize=${HERMES_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${HERMES_SANITIZE})
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug" AND NOT CMAKE_C_FLAGS MATCHES "_FORTIFY_SOURCE")
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# A layer is a static library of one folder and those below it. It links only what it may use.
function(hermes_layer name folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(hermes_${name} STATIC ${sources})
    target_include_directories(hermes_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                               ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
    target_link_libraries(hermes_${name} PUBLIC ${ARGN})
endfunction()

hermes_layer(base src/base OpenSSL::Crypto Threads::Threads)
hermes_layer(crypto src/crypto hermes_base PkgConfig::GMP PkgConfig::SODIUM)
file(GLOB kernel_sources src/crypto/modexp/avx*.c)
# Intel's microcode fix for the JCC erratum slows the kernels by a sixth if jumps cross 32 bytes.
check_c_compiler_flag(-Wa,-mbranches-within-32B-boundaries HAVE_ALIGNED_BRANCHES)
if(HAVE_ALIGNED_BRANCHES AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_source_files_properties(${kernel_sources} PROPERTIES
                                COMPILE_OPTIONS -Wa,-mbranches-within-32B-boundaries)
endif()
# Instrumented, the unrolled loops take minutes to compile. The valgrind test checks their accesses.
if(HERMES_SANITIZE)
    set_property(SOURCE ${kernel_sources} APPEND
                 PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()
hermes_layer(config src/config hermes_crypto)
hermes_layer(protocol src/protocol hermes_config)
hermes_layer(node src/node hermes_protocol)
hermes_layer(survey src/survey hermes_protocol)
hermes_layer(link src/link hermes_config OpenSSL::SSL PkgConfig::CARES)
hermes_layer(combiner src/combiner hermes_protocol hermes_link)

hermes_layer(auxd aux-daemon hermes_node hermes_link PkgConfig::EVENT PkgConfig::JANSSON
             PkgConfig::SECCOMP)
if(HERMES_SANITIZE)
    target_compile_definitions(hermes_auxd PRIVATE HERMES_SANITIZED)
endif()
hermes_layer(dealer dealer hermes_survey hermes_combiner PkgConfig::JANSSON m
             ${CMAKE_DL_LIBS})

add_executable(hermes-auxd aux-daemon/main.c)
target_link_libraries(hermes-auxd PRIVATE hermes_auxd)
# It calls nothing in c-ares, so this keeps that library out of the process that holds shares.
target_link_options(hermes-auxd PRIVATE LINKER:--as-needed)
add_executable(hermes-dealer dealer/main.c)
target_link_libraries(hermes-dealer PRIVATE hermes_dealer)

file(GLOB provider_sources CONFIGURE_DEPENDS src/provider/*.c)
set(provider_map ${PROJECT_SOURCE_DIR}/src/provider/provider.map)
add_library(hermes MODULE ${provider_sources})
set_target_properties(hermes PROPERTIES PREFIX "" LINK_DEPENDS ${provider_map})
target_link_libraries(hermes PRIVATE hermes_combiner)
# It stays mapped once loaded, because its library context and its fork handlers are never removed.
target_link_options(hermes PRIVATE LINKER:--version-script=${provider_map},-z,nodelete)

set(module_directory ${CMAKE_INSTALL_LIBDIR}/ossl-modules)
target_compile_definitions(hermes_dealer PRIVATE HERMES_MODULE_DIRECTORY="${module_directory}")
set(pkcs11_directory ${CMAKE_INSTALL_LIBDIR}/pkcs11)
pkg_get_variable(p11_kit_modules p11-kit-1 p11_module_path)
pkg_get_variable(p11_kit_package_configs p11-kit-1 p11_module_configs)
pkg_get_variable(p11_kit_settings p11-kit-1 sysconfdir)
target_include_directories(hermes_dealer SYSTEM PRIVATE ${P11_KIT_INCLUDE_DIRS})
target_link_libraries(hermes_dealer PRIVATE ${CMAKE_DL_LIBS})
set_property(SOURCE dealer/pkcs11/installation.c PROPERTY COMPILE_DEFINITIONS
             HERMES_PKCS11_DIRECTORY="${pkcs11_directory}" P11_KIT_MODULES="${p11_kit_modules}"
             P11_KIT_PACKAGE_CONFIGS="${p11_kit_package_configs}"
             P11_KIT_LOCAL_CONFIGS="${p11_kit_settings}/pkcs11/modules")
install(TARGETS hermes-auxd hermes-dealer RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS hermes LIBRARY DESTINATION ${module_directory})
install(FILES monitoring/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/hermes)
foreach(program hermes-auxd hermes-dealer)
    install(FILES completion/hermes.bash RENAME ${program}
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
add_subdirectory(src/pkcs11)
add_subdirectory(src/nginx)
add_subdirectory(man)

if(HERMES_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_dependencies(provider-tests old_machine fixed_engine)
    add_subdirectory(bench)
endif()
