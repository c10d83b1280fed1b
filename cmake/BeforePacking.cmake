# cpack runs this on the files that it is about to pack.
if(CPACK_REPRIEVE_HTTPLIB STREQUAL system)
  message(FATAL_ERROR "This build uses the system's cpp-httplib, which lacks Reprieve's limits: "
                      "run scripts/build -DREPRIEVE_HTTPLIB=conda-forge")
endif()
if(CPACK_GENERATOR STREQUAL TGZ)
  execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/bundle ${CPACK_TEMPORARY_DIRECTORY}
                          ${CPACK_REPRIEVE_COMPILER}
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
