// Prepares the environment of an mpirun that iohop itself starts.
#pragma once

// Lets Open MPI start `rank_count` ranks although there are fewer cores, and run as root, as in a container.
void mpirun_allow_ranks(int rank_count);
