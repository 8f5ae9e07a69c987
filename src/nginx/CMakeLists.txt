set(NGINX_SOURCE "" CACHE PATH "The source of the nginx to build ngx_hermes_module.so for")

set(nginx ${NGINX_SOURCE})
if(nginx AND NOT EXISTS ${nginx}/src/core/nginx.h)
    message(FATAL_ERROR "NGINX_SOURCE is ${nginx}, which lacks src/core/nginx.h.")
elseif(NOT nginx)
    set(nginx /usr/share/nginx/src)
    # The distribution's nginx uses the distribution's OpenSSL, and could not load this hermes.so.
    if(OPENSSL_ROOT_DIR OR NOT EXISTS ${nginx}/src/core/nginx.h)
        message(STATUS "Leaving out ngx_hermes_module.so. It needs nginx-dev with the system's "
                       "OpenSSL, or -DNGINX_SOURCE=DIR.")
        return()
    endif()
endif()

# A source that is configured already says best how its nginx was built.
set(generated ${nginx}/objs)
if(NOT EXISTS ${generated}/ngx_auto_config.h)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/configured/objs)
    add_custom_command(
        OUTPUT ${generated}/ngx_auto_config.h
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/configure-headers ${nginx}
                ${CMAKE_CURRENT_BINARY_DIR}/configured --with-cc=${CMAKE_C_COMPILER}
                "--with-cc-opt=${CMAKE_C_FLAGS}"
        DEPENDS configure-headers ${nginx}/src/core/nginx.h
        COMMENT "Configuring nginx's headers" VERBATIM)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(map ${CMAKE_CURRENT_SOURCE_DIR}/module.map)
add_library(ngx_hermes_module MODULE ${sources} ${generated}/ngx_auto_config.h)
set_target_properties(ngx_hermes_module PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${map})
target_compile_definitions(ngx_hermes_module PRIVATE HERMES_LIST_MODULES)
target_include_directories(ngx_hermes_module PRIVATE ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ngx_hermes_module SYSTEM PRIVATE ${generated} ${nginx}/src/core
                           ${nginx}/src/event ${nginx}/src/event/modules ${nginx}/src/event/quic
                           ${nginx}/src/os/unix)
target_link_libraries(ngx_hermes_module PRIVATE OpenSSL::SSL)
target_link_options(ngx_hermes_module PRIVATE LINKER:--version-script=${map})
install(TARGETS ngx_hermes_module LIBRARY DESTINATION lib/nginx/modules)
