# Defines the target `httplib`: conda-forge's header, in the version that scripts/tools names, or
# else the system's library.

set(REPRIEVE_HTTPLIB "" CACHE STRING "Where cpp-httplib must come from: system or conda-forge")
pkg_check_modules(system_httplib QUIET IMPORTED_TARGET cpp-httplib)

set(httplib_source ${REPRIEVE_HTTPLIB})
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
  cmake_path(GET tools PARENT_PATH httplib_prefix)
  file(STRINGS ${httplib_prefix}/include/httplib.h httplib_version
       REGEX "define CPPHTTPLIB_VERSION ")
  string(REGEX MATCH "[0-9.]+" httplib_version ${httplib_version})
  target_include_directories(httplib SYSTEM INTERFACE ${httplib_prefix}/include)
elseif(system_httplib_FOUND)
  set(httplib_source system)
  target_link_libraries(httplib INTERFACE PkgConfig::system_httplib)
  message(WARNING "The system's cpp-httplib ${system_httplib_VERSION} is not the tested one, so "
                  "this build is only for trying Reprieve out. Put micromamba, mamba or conda on "
                  "PATH and build again.")
else()
  message(FATAL_ERROR "cpp-httplib is missing: install it, or put micromamba on PATH.")
endif()
