cmake_minimum_required(VERSION 3.25)
execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/version OUTPUT_VARIABLE version
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
project(reprieve VERSION ${version} LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS charts/reprieve/Chart.yaml)

option(REPRIEVE_SERVER "Build `serve`, which needs Linux; the plugin does not" ${LINUX})
option(REPRIEVE_TESTS "Build the tests" OFF)
option(REPRIEVE_BENCH "Build the benchmarks' programs" OFF)
option(REPRIEVE_FUZZ "Build the libFuzzer targets; needs clang" OFF)
option(REPRIEVE_ONE_UNIT "Compile all folders as one file, which reads each header once" OFF)
option(REPRIEVE_WERROR "Treat warnings as errors" OFF)
set(REPRIEVE_SANITIZE "" CACHE STRING "The value of -fsanitize, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -D_FORTIFY_SOURCE=2 -fstack-protector-strong")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Most of a file's compile time goes to the libraries' headers, so a release compiles each folder
# as one.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# A review calls many small functions across the folders. The objects keep their machine code too,
# so that the tests link quickly.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-flto=auto -ffat-lto-objects -fno-plt)
  add_link_options(-flto=auto)
endif()

# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(REPRIEVE_WERROR)
  add_compile_options(-Werror)
endif()
if(REPRIEVE_SANITIZE)
  add_compile_options(-fsanitize=${REPRIEVE_SANITIZE} -fno-sanitize-recover=all -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${REPRIEVE_SANITIZE})
endif()
add_compile_definitions(REPRIEVE_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.87)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)

# One library for each folder. scripts/lint holds the includes to the same arrows.
function(add_folder folder)
  string(REPLACE "/" "_" name ${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(REPRIEVE_ONE_UNIT)
    list(FILTER ARGN INCLUDE REGEX "::|^(PUBLIC|PRIVATE|httplib)$")
    target_sources(one_unit PRIVATE ${sources})
    target_link_libraries(one_unit ${ARGN})
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE one_unit)
  else()
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} ${ARGN})
  endif()
endfunction()

if(REPRIEVE_ONE_UNIT)
  set(CMAKE_UNITY_BUILD ON)
  add_library(one_unit STATIC)
endif()

add_folder(base PUBLIC fmt::fmt Threads::Threads
           PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::yaml simdjson::simdjson)
add_folder(policy/model PUBLIC base PRIVATE nlohmann_json::nlohmann_json)
add_folder(policy/rules PUBLIC policy_model)
add_folder(policy/time PUBLIC policy_rules)
add_folder(policy/change PUBLIC policy_time)
add_folder(policy/guard PUBLIC policy_change)
add_folder(policy/admission PUBLIC policy_guard)
add_folder(kube/objects PUBLIC policy_admission)
add_folder(certs PUBLIC OpenSSL::SSL)
add_folder(kube/client PUBLIC base certs PRIVATE nlohmann_json::nlohmann_json PkgConfig::curl)
add_folder(control/runtime PUBLIC kube_client kube_objects)
add_folder(control/cache PUBLIC control_runtime)
add_folder(control/retime PUBLIC control_cache)
add_folder(control/guard PUBLIC control_cache)
add_folder(report PUBLIC control_guard control_retime)
add_folder(cli/print PUBLIC report PRIVATE nlohmann_json::nlohmann_json)
add_folder(cli/commands PUBLIC cli_print PRIVATE nlohmann_json::nlohmann_json)

file(GLOB flags CONFIGURE_DEPENDS cli/flags/*.cc)
list(FILTER flags EXCLUDE REGEX "/serve\\.cc$")
add_executable(reprieve ${flags})
set_target_properties(reprieve PROPERTIES UNITY_BUILD ON)
target_link_libraries(reprieve PRIVATE cli_commands CLI11::CLI11)
# No review goes through these, and they would double the time of the link.
set_property(TARGET kube_client control_runtime control_cache control_retime control_guard
                    report cli_print cli_commands reprieve
             APPEND PROPERTY COMPILE_OPTIONS -fno-lto)

if(REPRIEVE_SERVER)
  find_package(prometheus-cpp REQUIRED)
  find_package(spdlog REQUIRED)
  include(cmake/Httplib.cmake)
  add_folder(server/http PUBLIC base OpenSSL::SSL PRIVATE httplib)
  add_folder(server PUBLIC control_guard control_retime server_http
             PRIVATE nlohmann_json::nlohmann_json prometheus-cpp::core spdlog::spdlog)
  target_link_libraries(cli_commands INTERFACE server)
  target_sources(reprieve PRIVATE cli/flags/serve.cc)
  target_compile_definitions(reprieve PRIVATE REPRIEVE_SERVER)
endif()

# At GCC's own limit for inlining, each comparison of a string_view with a literal is a call, which
# costs a review 3%.
if(REPRIEVE_SERVER AND CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(TARGET base policy_model policy_rules policy_time policy_change policy_guard
                      policy_admission kube_objects server_http server
               APPEND PROPERTY COMPILE_OPTIONS --param=early-inlining-insns=30)
endif()

include(GNUInstallDirs)
install(TARGETS reprieve)
install(FILES LICENSE TYPE DOC OPTIONAL)
foreach(name kubectl-reprieve kubectl_complete-reprieve)
  add_custom_command(TARGET reprieve POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E create_symlink reprieve ${name})
  install(FILES ${PROJECT_BINARY_DIR}/${name} TYPE BIN)
endforeach()
include(cmake/Credits.cmake)
include(cmake/Packaging.cmake)

if(REPRIEVE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(REPRIEVE_BENCH)
  add_subdirectory(bench)
endif()
if(REPRIEVE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
