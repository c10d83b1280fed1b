add_executable(bench_floor floor.cc)
target_link_libraries(bench_floor PRIVATE server)

add_executable(bench_load load.cc)
target_link_libraries(bench_load PRIVATE base OpenSSL::SSL)
