from ..store.folder import JOB, PROGRAM, is_output_folder

__all__ = ["JOB", "PROGRAM", "is_output_folder"]
