# Installs the libraries with what finds them. No file names the prefix, so it can be moved.

install(TARGETS tutti tutti_static EXPORT Tutti INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY lib/include/ TYPE INCLUDE)

set(folder ${CMAKE_INSTALL_DATADIR}/doc/tutti)
install(FILES LICENSE NOTICE README.md CHANGELOG.md DESTINATION ${folder})
install(DIRECTORY docs DESTINATION ${folder})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(TuttiConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tutti)
install(EXPORT Tutti FILE TuttiTargets.cmake NAMESPACE Tutti:: DESTINATION ${folder})
install(FILES cmake/TuttiConfig.cmake ${PROJECT_BINARY_DIR}/TuttiConfigVersion.cmake
        DESTINATION ${folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN TUTTI_STATIC_FLAGS " " static_flags)
configure_file(cmake/tutti.pc.in tutti.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tutti.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
