find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE cli_commands doctest::doctest nlohmann_json::nlohmann_json rapidcheck)
target_compile_definitions(unit_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# Tests spend their time in the compiler, not in their own code.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
# doctest's implementation must see its macro before any other file includes the header.
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME unit COMMAND unit_tests)
