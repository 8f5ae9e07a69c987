file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(map ${CMAKE_CURRENT_SOURCE_DIR}/module.map)
add_library(hermes-pkcs11 MODULE ${sources})
set_target_properties(hermes-pkcs11 PROPERTIES PREFIX "" LINK_DEPENDS ${map}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(hermes-pkcs11 SYSTEM PRIVATE ${P11_KIT_INCLUDE_DIRS})
target_compile_definitions(hermes-pkcs11 PRIVATE HERMES_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
                           HERMES_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(hermes-pkcs11 PRIVATE hermes_combiner)
# It stays mapped once loaded, for the same reasons as hermes.so.
# -Bsymbolic keeps another module's C_GetFunctionList out of its list of functions.
target_link_options(hermes-pkcs11 PRIVATE LINKER:--version-script=${map},-z,nodelete,--as-needed,-Bsymbolic)

# With the prefix /usr, these are the directories that p11-kit searches.
install(TARGETS hermes-pkcs11 LIBRARY DESTINATION ${pkcs11_directory})
install(FILES hermes.module DESTINATION ${CMAKE_INSTALL_DATADIR}/p11-kit/modules)
