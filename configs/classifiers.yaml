# 1-NN beside four scikit-learn classifiers, through a plug-in. Needs scikit-learn.
#
# Run it with:  nnsim run classifiers.yaml --plugin classifiers.py

d: 2
m: [30, 100, 300, 1000]
c: 1.5
eta: checkerboard
rule: [knn, {family: tree, leaf: 10}, perceptron, mlp, svm]
replicates: 30
test_points: 1000
