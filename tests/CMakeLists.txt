function(add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "COMMAND;PROPERTIES")
  add_test(NAME ${name} COMMAND ${suite_COMMAND} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1500 ${suite_PROPERTIES})
endfunction()

# Work that only computes runs on what the end-to-end tests leave of the machine, one job at a time
# in each of two lanes.
function(add_background_suite lane name)
  add_suite(${name} COMMAND nice -n 19 ${ARGN} PROPERTIES RESOURCE_LOCK lane-${lane} COST 200)
endfunction()

add_compile_options(-fno-lto)
add_link_options(-fno-lto)
add_subdirectory(unit)
add_subdirectory(sim)

# The server as a Debian with no conda builds it. tests/packaging runs it.
file(GLOB http_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/server/http/*.cc)
add_executable(reprieve_on_system_httplib ${http_sources} $<TARGET_OBJECTS:reprieve>)
target_compile_options(reprieve_on_system_httplib PRIVATE -O0 -U_FORTIFY_SOURCE)
# The library comes first, so that the linker takes nothing from server_http, which has a newer copy.
target_link_libraries(reprieve_on_system_httplib PRIVATE ${system_httplib_LINK_LIBRARIES}
                      cli_commands PkgConfig::system_httplib)

# Debian's own Python is the one that sees Debian's pytest.
set(pytest ${CMAKE_COMMAND} -E env REPRIEVE=$<TARGET_FILE:reprieve> /usr/bin/python3 -m pytest -q)

# End-to-end tests mostly wait for timers, so files run side by side, each on its own control plane.
# On one thread and with fewer collections, a control plane takes less processor time and cannot
# crowd out the others.
set(beside_others ENVIRONMENT_MODIFICATION "GOMAXPROCS=set:1\;GOGC=set:300" COST 100)
file(GLOB files CONFIGURE_DEPENDS e2e/test_*.py)
# These test Reprieve's own decisions, output and error handling, which no version of Kubernetes changes.
set(on_one_version api_faults bounds_hold certificates chart_decisions chart_placement connecting
                   game_day guard_early_taints guard_exceptions guard_never_sooner guard_never_stranded
                   guard_records guard_stuck_pods guard_too_soon guard_upkeep history lost_replicas nothing_lost
                   odd_json odd_objects oldest_kubernetes outage_small outage_taints outage_zone
                   plugin_off recommended runbook schedule set_interrupted spares spares_silent
                   sync_and_status undo upgrade_guard whole_picture)
foreach(version 1.34 1.30)
  foreach(file ${files})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${file})
    if(version STREQUAL 1.30 AND name IN_LIST on_one_version)
      continue()
    endif()
    add_suite(e2e-${version}-${name} COMMAND ${pytest} ${file}
              PROPERTIES ENVIRONMENT KUBERNETES_VERSION=${version} ${beside_others} TIMEOUT 900)
  endforeach()
  # It must write on time, so of scripts/test's seven places it leaves only the background's.
  set_tests_properties(e2e-${version}-timer_model PROPERTIES PROCESSORS 5 COST 10)
endforeach()
# Each of these keeps thirty nodes and a scheduler busy.
foreach(name 1.30-outage_fence 1.34-outage_fence 1.34-recommended
             1.34-outage_taints 1.34-outage_zone)
  set_tests_properties(e2e-${name} PROPERTIES RESOURCE_LOCK zones COST 120)
endforeach()
# These take longest, and mostly wait.
set_tests_properties(e2e-1.30-spares_meanwhile e2e-1.34-spares_meanwhile PROPERTIES COST 130)
add_suite(demo COMMAND ${pytest} tests/demo PROPERTIES ${beside_others})

add_background_suite(1 thread-sanitizer-build tests/pressure/tsan build)
set_tests_properties(thread-sanitizer-build PROPERTIES FIXTURES_SETUP tsan)
add_suite(thread-sanitizer-e2e COMMAND tests/pressure/tsan -m threads tests/e2e
          PROPERTIES FIXTURES_REQUIRED tsan ${beside_others} COST 150)
add_background_suite(1 lint scripts/lint)
add_background_suite(2 unit-sanitized tests/unit/sanitized)
add_background_suite(2 fuzz tests/fuzz/run)

# These compute too, but have deadlines to meet. They follow the end-to-end tests.
add_suite(offline COMMAND ${pytest} tests/offline PROPERTIES COST 50)
add_suite(packaging COMMAND ${pytest} tests/packaging PROPERTIES COST 50)

# These load the machine, so they have it to themselves.
add_suite(pressure COMMAND ${pytest} tests/pressure PROPERTIES RUN_SERIAL ON)
add_suite(thread-sanitizer COMMAND tests/pressure/tsan
          PROPERTIES FIXTURES_REQUIRED tsan RUN_SERIAL ON)
