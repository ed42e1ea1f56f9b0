#!/usr/bin/env bats
# The layout of HDF5 datasets, and the findings about chunks.
load helpers
load profile

compile_chunks_program() {
    require_command h5pcc.mpich
    h5pcc.mpich -shlib -fPIC -g -c "$PROGRAMS/hdf5_chunks.c"
    h5pcc.mpich -shlib -o program hdf5_chunks.o
}

@test "slices across compressed chunks are read amplification, which the advised chunk cache removes" {
    compile_chunks_program
    ./program write 128 128
    profile_command -- ./program slices 128
    assert_profile '.by_object[0] | .shape == [64, 128, 128] and .chunk_shape == [1, 128, 128]
        and .filters == "shuffle,deflate" and .chunk_cache_bytes == 1048576 and .bytes_read == 4194304
        and .bytes_decompressed == 128 * 4194304'
    assert_profile '(.findings | map(.id)) == ["read-amplification"]
        and .findings[0].site.function == "transfer_selection"
        and (.findings[0].fix | contains("H5Pset_chunk_cache(dapl, 6421, 5242880, 0.75)"))'

    profile_command -- ./program slices 128 6421 5242880
    assert_profile '.by_object[0].bytes_decompressed == 4194304 and all(.findings[]; .id != "read-amplification")'
}

@test "writes to parts of compressed chunks count the chunks that they read" {
    compile_chunks_program
    ./program write 128 128
    profile_command -- ./program update 32
    assert_profile '(.by_object[0] | .bytes_written == 1048576 and .bytes_decompressed >= 16 * 4194304)
        and .findings[0].id == "read-amplification" and (.findings[0].evidence | startswith("To write 1.00 MiB"))'
}

@test "whole chunks and a sparse selection of them are not read amplification" {
    compile_chunks_program
    ./program write 128 128
    profile_command -- ./program planes 64
    assert_profile '(.by_object[0] | .bytes_read == 66 * 65536 and .bytes_decompressed == 65 * 65536)
        and all(.findings[]; .id != "read-amplification")'
}

@test "tiny chunks get the shape of larger ones" {
    compile_chunks_program
    profile_command -- ./program write 2 4
    assert_profile '.findings[0] | .id == "small-chunks" and .site.function == "write_cube"
        and (.fix | contains("H5Pset_chunk(dcpl, 3, (hsize_t[]){64, 64, 64})"))'
    profile_command -- ./program write 64 128
    assert_profile 'all(.findings[]; .id != "small-chunks")'
}
