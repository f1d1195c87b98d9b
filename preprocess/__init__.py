"""From tasks and from other people's files to splits, audits and fairseq binaries."""
