import weka.classifiers.AbstractClassifier;
import weka.classifiers.Classifier;
import weka.core.Instances;
import weka.core.converters.ConverterUtils.DataSource;

/**
 * Arguments: a tree's class name, an ARFF file whose last attribute is the label, and a number of folds.
 * Row i is in fold i modulo that number. Prints a line for each: "fold", the seconds of its fit, its scores.
 */
public class WekaFolds {
    public static void main(String[] args) throws Exception {
        Instances all = DataSource.read(args[1]);
        all.setClassIndex(all.numAttributes() - 1);
        int folds = Integer.parseInt(args[2]);
        for (int fold = 0; fold < folds; fold++) {
            Instances fit = new Instances(all, 0);
            for (int row = 0; row < all.size(); row++) {
                if (row % folds != fold) fit.add(all.get(row));
            }
            Classifier tree = AbstractClassifier.forName("weka.classifiers.trees." + args[0], null);
            long start = System.nanoTime();
            tree.buildClassifier(fit);
            StringBuilder line = new StringBuilder("fold ").append((System.nanoTime() - start) / 1e9);
            for (int row = fold; row < all.size(); row += folds) {
                line.append(' ').append(tree.distributionForInstance(all.get(row))[1]);
            }
            System.out.println(line);
        }
    }
}
