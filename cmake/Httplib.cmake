# Defines the target `httplib`: the system's cpp-httplib if it is new enough, or else conda-forge's
# header, or else the system's old one.

set(REPRIEVE_HTTPLIB "" CACHE STRING "Where cpp-httplib must come from: system or conda-forge")
set(new_enough 0.43)
pkg_check_modules(system_httplib QUIET IMPORTED_TARGET cpp-httplib)

set(httplib_source ${REPRIEVE_HTTPLIB})
if(NOT httplib_source AND system_httplib_VERSION VERSION_GREATER_EQUAL new_enough)
  set(httplib_source system)
endif()
if(NOT httplib_source STREQUAL system)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/tools httplib RESULT_VARIABLE failed
                  OUTPUT_VARIABLE tools OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT failed)
    set(httplib_source conda-forge)
  elseif(httplib_source)
    message(FATAL_ERROR "cpp-httplib could not be installed from conda-forge.")
  endif()
endif()

add_library(httplib INTERFACE)
if(httplib_source STREQUAL conda-forge)
  cmake_path(REPLACE_FILENAME tools include)
  target_include_directories(httplib SYSTEM INTERFACE ${tools})
  target_compile_definitions(httplib INTERFACE CPPHTTPLIB_OPENSSL_SUPPORT)
elseif(system_httplib_FOUND)
  set(httplib_source system)
  target_link_libraries(httplib INTERFACE PkgConfig::system_httplib)
  if(system_httplib_VERSION VERSION_LESS new_enough)
    message(WARNING "cpp-httplib ${system_httplib_VERSION} has no limit on headers, so this build "
                    "is only for trying Reprieve out. For ${new_enough} or newer, put micromamba, "
                    "mamba or conda on PATH and build again.")
  endif()
else()
  message(FATAL_ERROR "cpp-httplib is missing: install it, or put micromamba on PATH.")
endif()
