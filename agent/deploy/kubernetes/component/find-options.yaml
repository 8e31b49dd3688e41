# Merging keeps the last entry of this name, which is the app's own if it has one, and moves it to the front.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: loopscope-app
          env:
            - name: NODE_OPTIONS
