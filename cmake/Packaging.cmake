# `cpack` in the build folder makes a .deb and a tarball of what `cmake --install` installs. The
# tarball also holds the libraries, and gets a manifest for krew.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME reprieve)
set(CPACK_PACKAGE_VENDOR "Reprieve maintainers")
set(CPACK_PACKAGE_CONTACT "Reprieve maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "control how long Kubernetes pods stay on a tainted node")
set(CPACK_PACKAGE_DESCRIPTION "An admission webhook that sets pods' tolerations from a policy, and a
kubectl plugin that shows and moves pending evictions.")
set(CPACK_PACKAGE_FILE_NAME "reprieve-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_STRIP_FILES ON)

set(REPRIEVE_DOWNLOADS "file://${PROJECT_BINARY_DIR}" CACHE STRING
    "The URL of the folder where the tarball will be published, for krew's manifest")
set(CPACK_REPRIEVE_DOWNLOADS ${REPRIEVE_DOWNLOADS})
set(CPACK_REPRIEVE_HTTPLIB ${httplib_source})
set(CPACK_REPRIEVE_COMPILER ${CMAKE_CXX_COMPILER})
set(CPACK_REPRIEVE_PROCESSOR ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/BeforePacking.cmake)
set(CPACK_POST_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/AfterPacking.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# Depends is read from the binary, by dpkg-shlibdeps.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

include(CPack)
