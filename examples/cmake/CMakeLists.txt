# A program that links Perilune, which Cargo builds as part of it. See spec/c-building.md.
cmake_minimum_required(VERSION 3.20)
project(orbit C)

option(PERILUNE_INSTALLED "Find an installed Perilune with pkg-config, instead of building it" OFF)
option(PERILUNE_CXX "Make errors C++ exceptions, as a Lua that is compiled as C++ does" OFF)
set(PERILUNE_SOURCE "${CMAKE_CURRENT_LIST_DIR}/../.." CACHE PATH "Perilune's repository")
set(PERILUNE_PROFILE release CACHE STRING "Cargo's profile: release or embedded")
set(PERILUNE_TARGET_DIR "${CMAKE_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")

add_library(perilune INTERFACE)
if(PERILUNE_INSTALLED)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(PERILUNE REQUIRED IMPORTED_TARGET perilune)
    target_link_libraries(perilune INTERFACE PkgConfig::PERILUNE)
else()
    find_program(CARGO cargo REQUIRED)
    find_package(Threads REQUIRED)
    set(features capi)
    if(PERILUNE_CXX)
        enable_language(CXX)
        set(features cxx)
        set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
    endif()
    set(built "${PERILUNE_TARGET_DIR}/${PERILUNE_PROFILE}/libperilune.a")
    set(archive "${CMAKE_CURRENT_BINARY_DIR}/libperilune.a")
    add_custom_target(perilune_archive
        COMMAND "${CARGO}" rustc --profile "${PERILUNE_PROFILE}" --lib --features ${features}
                --crate-type staticlib --target-dir "${PERILUNE_TARGET_DIR}"
        COMMAND src/capi/seal.sh "${built}" "${archive}.new"
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${archive}.new" "${archive}"
        WORKING_DIRECTORY "${PERILUNE_SOURCE}"
        BYPRODUCTS "${archive}"
        USES_TERMINAL VERBATIM)
    add_dependencies(perilune perilune_archive)
    target_include_directories(perilune INTERFACE "${PERILUNE_SOURCE}/src/capi/include")
    target_link_libraries(perilune INTERFACE "${archive}" ${cxx_runtime} Threads::Threads m ${CMAKE_DL_LIBS})
endif()

add_executable(orbit main.c)
target_link_libraries(orbit PRIVATE perilune)
