repo:
  namespace: iohop
