"""Four scikit-learn classifiers as rules. nnsim sets each one's random_state."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import nnsim


@nnsim.classifier("tree")
def tree(leaf=1):
    """A decision tree with at least `leaf` points in each leaf."""
    return DecisionTreeClassifier(min_samples_leaf=leaf)


@nnsim.classifier("perceptron")
def perceptron():
    """A linear rule."""
    return Perceptron()


@nnsim.classifier("mlp")
def mlp(width=8):
    """One hidden layer, trained for a fixed number of steps."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    return MLPClassifier((width,), activation="tanh", solver="lbfgs", max_iter=100)


@nnsim.classifier("svm")
def svm(penalty=1.0):
    """A support vector machine with a Gaussian kernel."""
    return SVC(C=penalty)
