model:
  name: segmentation
framework: pytorch
workflow:
  train: True
  checkpoint: False
dataset:
  data_folder: data/train
  num_files_train: 100
  num_samples_per_file: 4
  record_length_bytes: 114660.07
  record_length_bytes_stdev: 2048
reader:
  batch_size: 7
  read_threads: 4
  prefetch_size: 8
  odirect: true
train:
  computation_time: 0.162
metric:
  au: 0.90
