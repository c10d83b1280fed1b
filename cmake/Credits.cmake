# Libraries that are compiled in leave no trace for a scanner. So every package gets the folder
# `credits`, with a licence for each under the library's name and version.

set(credits ${PROJECT_BINARY_DIR}/credits)
file(REMOVE_RECURSE ${credits})

# Other systems than Debian keep licences elsewhere, and make no packages.
function(credit name version licence)
  if(EXISTS ${licence})
    configure_file(${licence} ${credits}/${name}-${version}.txt COPYONLY NO_SOURCE_PERMISSIONS)
  endif()
endfunction()

file(MAKE_DIRECTORY ${credits})
credit(CLI11 ${CLI11_VERSION} /usr/share/doc/libcli11-dev/copyright)
credit(nlohmann_json ${nlohmann_json_VERSION} /usr/share/doc/nlohmann-json3-dev/copyright)
if(httplib_source STREQUAL conda-forge)
  credit(cpp-httplib ${httplib_version} ${httplib_prefix}/share/licenses/httplib/LICENSE)
endif()
install(DIRECTORY ${credits} TYPE DOC)
