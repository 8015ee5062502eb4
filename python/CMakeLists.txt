# The package's native half. pip builds it through pyproject.toml, and scripts/test.sh by naming an
# interpreter that has nanobind in HIVEKAD_PYTHON.

if(NOT SKBUILD)
  set(Python_EXECUTABLE ${HIVEKAD_PYTHON})
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 2.5 CONFIG REQUIRED)

set(sources averaging.cpp call.cpp control.cpp coordination.cpp endpoint.cpp events.cpp
  exchange.cpp interpreter.cpp models.cpp module.cpp node.cpp node_options.cpp raw_records.cpp
  records.cpp streams.cpp tensors.cpp validators.cpp value_size.cpp values.cpp)
list(TRANSFORM sources PREPEND src/)
nanobind_add_module(hivekad_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
hivekad_configure(hivekad_python PUBLIC_HEADERS_ONLY)
target_link_libraries(hivekad_python PRIVATE hivekad::hivekad hivekad_deps::dlpack)
# Other modules, such as torch, bring their own Asio and fmt.
target_link_options(hivekad_python PRIVATE LINKER:--exclude-libs,ALL)

# With this folder of the build on PYTHONPATH, the package can be imported as it is.
set(package ${CMAKE_CURRENT_BINARY_DIR}/hivekad)
set_target_properties(hivekad_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hivekad
  hivekad/*.py hivekad/*.pyi hivekad/py.typed hivekad/p2pd)
foreach(module IN LISTS modules)
  get_filename_component(folder ${package}/${module} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hivekad/${module} ${package}/${module} SYMBOLIC)
endforeach()

# What pip makes of pyproject.toml's entry point, so that torchrun finds this build too.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/hivekad-${PROJECT_VERSION}.dist-info)
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml handler REGEX "^hivekad = ")
string(REPLACE "\"" "" handler "${handler}")
file(WRITE ${metadata}/entry_points.txt "[torchrun.handlers]\n${handler}\n")
file(WRITE ${metadata}/METADATA "Name: hivekad\nVersion: ${PROJECT_VERSION}\n")

if(SKBUILD)
  install(TARGETS hivekad_python LIBRARY DESTINATION hivekad COMPONENT wheel)
  install(TARGETS wheel_dhtnode wheel_dhttool
    RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  # Some releases of scikit-build-core drop the mode of the files that they copy themselves.
  install(PROGRAMS hivekad/hivemind/_daemon/p2pd DESTINATION hivekad/hivemind/_daemon COMPONENT wheel)
  if(HIVEKAD_NOTICES)
    install(FILES ${HIVEKAD_NOTICES} DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
  endif()
endif()
