# What `cmake --install` installs, and how `cpack` makes a .deb of it.

# The binary has the guest agent, and makes the initramfs from that and the image's modules.
install(TARGETS bulkhead DESTINATION bin)
install(PROGRAMS packaging/allow_user_namespaces.sh DESTINATION lib/bulkhead
        RENAME allow-user-namespaces)
install(DIRECTORY packaging/systemd/ DESTINATION lib/systemd/system)
install(FILES cli/shells/bash.sh DESTINATION share/bash-completion/completions RENAME bulkhead)
install(FILES cli/shells/fish.fish DESTINATION share/fish/vendor_completions.d RENAME bulkhead.fish)
# Debian's zsh looks in one folder under /usr, and in another under /usr/local.
string(CONFIGURE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr/?$")
    set(zsh_folder vendor-completions)
  endif()
  file(INSTALL "@PROJECT_SOURCE_DIR@/cli/shells/zsh.zsh"
       DESTINATION "${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh_folder}" RENAME _bulkhead)
]] install_zsh_completion @ONLY)
install(CODE "${install_zsh_completion}")
install(FILES README.md CHANGELOG.md DESTINATION share/doc/bulkhead)
install(FILES LICENSE DESTINATION share/doc/bulkhead RENAME copyright)
install(DIRECTORY docs examples DESTINATION share/doc/bulkhead PATTERN __pycache__ EXCLUDE)

# Chosen now, since under `sudo cmake --install` it would be root's.
set(cache_home $ENV{XDG_CACHE_HOME})
if(NOT cache_home)
  set(cache_home $ENV{HOME}/.cache)
endif()
set(BULKHEAD_CACHE ${cache_home}/bulkhead CACHE PATH "Where the base image is, or is to be built")

# templates/image.cc looks for it here, relative to the binary.
string(CONFIGURE [[
  execute_process(COMMAND "@PROJECT_SOURCE_DIR@/templates/base_image.sh" "@BULKHEAD_CACHE@"
                  OUTPUT_VARIABLE image OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(INSTALL "${image}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/bulkhead/images")
]] install_image @ONLY)
install(CODE "${install_image}")

# FindBundledFile looks for these here. `./dev build` makes the console, with npm.
install(DIRECTORY ${PROJECT_BINARY_DIR}/console DESTINATION lib/bulkhead)
foreach(program nats-server runsc)
  string(CONFIGURE [[
    execute_process(COMMAND "@PROJECT_SOURCE_DIR@/tools/go_program.sh" "@BULKHEAD_CACHE@" @program@
                    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(INSTALL "${folder}/@program@" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/bulkhead" TYPE PROGRAM)
    file(INSTALL "${folder}/copyright" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/bulkhead"
         RENAME copyright.@program@)
  ]] install_program @ONLY)
  install(CODE "${install_program}")
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Bulkhead <bulkhead@example.com>" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs untrusted code in microVMs")
set(CPACK_PACKAGE_DESCRIPTION
    "Every job gets a fresh VM that was booted ahead of time and has no network card.
This package has every role, the web console, nats-server, runsc, the guest kernel and the image of the base template.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "bubblewrap, ca-certificates, e2fsprogs, erofs-utils, fuse3, qemu-system-x86")
# `bulkhead up` and `bulkhead run` start it. The hosts of a fleet do not.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS redis-server)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/debian/postinst
                                       ${PROJECT_SOURCE_DIR}/packaging/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
