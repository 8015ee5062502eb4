# The Debian packages hivekad and libhivekad-dev, which `cpack` makes.

# These name absolute paths, so a tree that can be moved leaves them out.
install(FILES ../dhtnode.conf DESTINATION /etc/hivekad COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ../hivekad.service DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_PACKAGE_CONTACT "hivekad project <hivekad@example.org>"
  CACHE STRING "The Maintainer field of the Debian packages")
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/Arrange.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL programs service development)
set(CPACK_COMPONENT_PROGRAMS_GROUP node)
set(CPACK_COMPONENT_SERVICE_GROUP node)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Kademlia DHT for distributed jobs")

set(CPACK_DEBIAN_NODE_PACKAGE_NAME hivekad)
set(CPACK_DEBIAN_NODE_PACKAGE_SECTION net)
set(CPACK_DEBIAN_NODE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_NODE_PACKAGE_DEPENDS adduser)
# OpenDHT's package has a /usr/bin/dhtnode too.
set(CPACK_DEBIAN_NODE_PACKAGE_CONFLICTS dhtnode)
set(CPACK_DEBIAN_NODE_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_NODE_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(CPACK_DEBIAN_NODE_DESCRIPTION
"Peers store small expiring records in hivekad, find others with the same tensor
schema, and call them, with no master. It joins and seeds hivemind swarms.

This package has the daemon dhtnode, its systemd service, and the tool dhttool.
It is not related to OpenDHT, whose daemon has the same name.")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libhivekad-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "libfmt-dev, librocksdb-dev, libsodium-dev, libssl-dev")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SUGGESTS "hivekad, libboost-dev, libdlpack-dev")
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION
"Peers store small expiring records in hivekad, find others with the same tensor
schema, and call them, with no master. It joins and seeds hivemind swarms.

This package has the C++20 headers and static libraries, with files for CMake
and pkg-config.")

include(CPack)
